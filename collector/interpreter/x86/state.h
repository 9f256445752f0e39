/* Copies a thread's registers into the interpreter's slots. */
#pragma once

#ifndef __bpf__
#include <cpuid.h>
#endif

#include "collector/interpreter/machine.h"
#include "collector/interpreter/x86/saved_vectors.h"

enum {
    USER_CODE_SELECTOR_64 = 0x33,
    XSAVE_CPUID_LEAF = 0xd,
};

/* Where AVX-512's parts lie in SavedVectors.later. Zeros if it has none, or we cannot tell. */
typedef struct {
    __u32 masks, wide_zmm;
} LaterPlaces;

#ifdef __bpf__
/* The kernel keeps it in the task, so the BPF program defines this. */
INLINE __u64 fs_base(const Registers *registers);

/* BPF has no cpuid. */
INLINE LaterPlaces standard_places(void)
{
    return (LaterPlaces){0};
}
#else
INLINE __u64 fs_base(const Registers *registers)
{
    return registers->fs_base;
}

INLINE __u32 standard_place(unsigned part)
{
    unsigned size = 0, offset = 0, unused = 0;
    __get_cpuid_count(XSAVE_CPUID_LEAF, __builtin_ctz(part), &size, &offset, &unused, &unused);
    return (offset - __builtin_offsetof(SavedVectors, later)) / sizeof(__u64);
}

/* The answer is kept, because cpuid is slow in a virtual machine. */
INLINE LaterPlaces standard_places(void)
{
    static _Thread_local LaterPlaces places;
    if (!places.wide_zmm && __builtin_cpu_supports("avx512f"))
        places = (LaterPlaces){standard_place(PART_MASKS), standard_place(PART_WIDE_ZMM)};
    return places;
}
#endif

INLINE LaterPlaces compacted_places(__u64 parts)
{
    __u32 masks = (parts / PART_BOUNDS % 2 + parts / PART_BOUNDS_STATUS % 2) * BOUNDS_WORDS;
    return (LaterPlaces){masks, parts & PART_WIDE_ZMM ? masks + MASK_WORDS + ZMM_TOP_WORDS : 0};
}

INLINE bool arch_runs_64_bit_code(const Registers *registers)
{
    return (__u16)registers->cs == USER_CODE_SELECTOR_64;
}

INLINE __u64 arch_next_instruction(const Registers *registers)
{
    return registers->rip;
}

/* The general registers, in the order of their slots. */
#define GENERAL_REGISTERS_OF(r)                                                                    \
    (r)->rax, (r)->rcx, (r)->rdx, (r)->rbx, (r)->rsp, (r)->rbp, (r)->rsi, (r)->rdi, (r)->r8,       \
        (r)->r9, (r)->r10, (r)->r11, (r)->r12, (r)->r13, (r)->r14, (r)->r15

INLINE void arch_load_registers(Machine *machine, const Registers *registers)
{
    Value *slots = machine->slots;
    const __u64 general[] = {GENERAL_REGISTERS_OF(registers)}, eflags = registers->eflags;
#pragma GCC unroll 16
    for (int slot = 0; slot < GENERAL_REGISTERS; slot++)
        slots[slot] = (Value){general[slot], 0};
    slots[SLOT_ZERO] = slots[SLOT_ZERO + 1] = (Value){0, 0};
    slots[SLOT_UNKNOWN] = slots[SLOT_UNKNOWN + 1] = slots[SLOT_MODES] = UNKNOWN_VALUE;
    slots[SLOT_FLAGS] = (Value){
        (eflags & FLAG_CARRY) | (eflags >> 5 & (FLAG_ZERO | FLAG_SIGN)) |
            (eflags >> 8 & FLAG_OVERFLOW),
        (eflags >> 2 ^ (eflags & eflags >> 6)) % 2 * FLAG_PARITY,
    };
    slots[SLOT_DIRECTION] = (Value){1 - (eflags >> 9 & 2), 0};
    slots[SLOT_FS] = (Value){fs_base(registers), 0};
    slots[SLOT_BASE].unknown = 0;
    for (int slot = SLOT_MASK; slot < SLOT_COUNT; slot++)
        slots[slot].unknown = ALL_BITS;
}

INLINE Value saved_word(const SavedVectors *saved, __u64 part, __u64 word)
{
    return (Value){word & -(saved->parts_in_use / part % 2), 0};
}

INLINE void arch_load_vectors(Machine *machine, const SavedVectors *saved)
{
    for (int i = 0; i < NARROW_REGISTERS * 2; i++) {
        Value *lane = &machine->slots[SLOT_VECTOR + i / 2 * NARROW_LANES + i % 2];
        lane[0] = saved_word(saved, PART_XMM, saved->xmm[i / 2][i % 2]);
        lane[2] = saved_word(saved, PART_YMM, saved->ymm_tops[i / 2][i % 2]);
    }
    __u64 x87 = saved->parts_in_use & PART_X87 ? saved->x87_control : INITIAL_X87_CONTROL;
    machine->slots[SLOT_MODES] =
        (Value){x87 << X87_CONTROL_BIT | saved->mxcsr,
                saved->parts_in_use & PART_XMM ? MXCSR_STATUS : (__u32)ALL_BITS};
    LaterPlaces places =
        saved->compacted_parts ? compacted_places(saved->compacted_parts) : standard_places();
    if (!places.wide_zmm)
        return;
    for (__u32 i = 0; i < MASK_WORDS; i++)
        machine->slots[SLOT_MASK + i] =
            saved_word(saved, PART_MASKS, saved->later[(places.masks + i) % LATER_WORDS]);
    for (__u32 i = 0; i < WIDE_ZMM_WORDS; i++)
        machine->slots[SLOT_WIDE_VECTOR + i] =
            saved_word(saved, PART_WIDE_ZMM, saved->later[(places.wide_zmm + i) % LATER_WORDS]);
}

INLINE bool arch_rounds_to_nearest(const Machine *machine)
{
    Value modes = slot_value(machine, SLOT_MODES);
    return !(((modes.bits ^ MXCSR_NEAREST_WITHOUT_TRAPS) | modes.unknown) &
             MXCSR_ROUNDING_AND_TRAPS);
}
