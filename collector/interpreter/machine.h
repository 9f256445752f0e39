/*
 * The private copy of a thread's state on which a look-ahead runs. Shared with BPF, where it lives
 * in a map value, and where the verifier is the reason for each mask on an index.
 */
#pragma once

#include <stdbool.h>

#include "base/counter.h"
#include "collector/interpreter/mapping.h"
#include "collector/interpreter/trace.h"
#include "collector/interpreter/uop.h"

#define INLINE static inline __attribute__((always_inline, unused))

#ifdef __bpf__
/*
 * A global function is verified once, not at each call. It must test its pointers. It is weak so
 * that its callers, like the verifier, know nothing of its result, and keep their masks on it.
 */
#define OUT_OF_LINE __attribute__((noinline, weak))
#else
#define OUT_OF_LINE static __attribute__((noinline, unused))
#endif

/* Keeps the compiler from dropping a bound that it can prove and the verifier cannot. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

#define SELDOM(condition) __builtin_expect(!!(condition), 0)

#define ALL_BITS (~(__u64)0)

enum {
    LINE_BITS = 8,
    LINE_SIZE = 1 << LINE_BITS,
    MAX_LINES = 512,
    LINE_BYTES = MAX_LINES * LINE_SIZE,
    LINE_PLACE_BITS = 10,
    LINE_PLACES = 1 << LINE_PLACE_BITS,
    KNOWN_MAPPINGS = 32,
    KNOWN_TARGET_BITS = 7,
    KNOWN_TARGETS = 1 << KNOWN_TARGET_BITS,
    KNOWN_ENTRY_BITS = 10,
    KNOWN_ENTRIES = 1 << KNOWN_ENTRY_BITS,
};

typedef struct {
    __u64 address;
    __u16 next; /* with the same hash: 1 more than that line's index, or 0 */
    bool is_read_only;
    bool has_doubt; /* if not, all is known, and its unknown bytes are not kept up */
} Line;

/* The line that was last used, of those whose addresses end alike. */
typedef struct {
    __u64 tag;      /* its last address, less 1 if it has doubt; or 0 */
    __u32 to_bytes; /* added to an address in it, gives an index into the bytes */
    __u32 is_read_only;
} LinePlace;

typedef struct {
    __u64 address, base;
    __u64 serial; /* of the look-ahead in which it holds */
    __u64 uop;
} KnownTarget;

/* A copy from the code cache's entries, which are too spread out to stay in the CPU's caches. */
typedef struct {
    __u64 key;
    __u32 generation, uop;
} KnownEntry;

typedef struct {
    Value slots[SLOT_COUNT + 1];
    __u64 serial;
    __u64 deadline_ns;
    Value transfer; /* to and from the slow paths */
    Value operands[2];
    __s32 budget;     /* less what slow paths have cost */
    __s32 checkpoint; /* the step at which to look at the budget and the clock again */
    int laundered;
    bool knows_vectors; /* from the start, so there is nothing to rewind for */
    __u32 line_count;
    __u32 mapping_count;
    __u64 scratch[320]; /* the platform's */
    Mapping found;
    Mapping mappings[KNOWN_MAPPINGS];
    KnownTarget targets[KNOWN_TARGETS];
    LinePlace places[LINE_PLACES];
    KnownEntry entries[KNOWN_ENTRIES];
    __u16 line_chains[LINE_PLACES]; /* as Line.next */
    Line lines[MAX_LINES];
    __u8 bytes[LINE_BYTES + 8]; /* with room for a whole word at the last byte */
    __u8 unknown_bytes[LINE_BYTES + 8];
    Trace trace;
} Machine;

/* Field by field, because Clang 14 copies a whole one byte by byte in BPF. */
INLINE Value value_at(const Value *place)
{
    return (Value){place->bits, place->unknown};
}

INLINE Value slot_value(const Machine *machine, __u32 slot)
{
    return value_at(&machine->slots[slot]);
}

INLINE __u32 machine_end(Machine *machine, Counter reason)
{
    machine->trace.end = reason;
    return NO_UOP;
}

/* Every access waits for this, so it is no hash. */
INLINE LinePlace *line_place(Machine *machine, __u64 address)
{
    return &machine->places[address / LINE_SIZE % LINE_PLACES];
}

INLINE __u16 *line_chain(Machine *machine, __u64 address)
{
    return &machine->line_chains[hash_bits(address / LINE_SIZE, LINE_PLACE_BITS)];
}

/* Call this, set the general registers, then machine_enter(). */
INLINE void machine_reset(Machine *machine, __u64 eflags, __u64 fs_base, __u32 budget)
{
    for (int slot = 0; slot < SLOT_TEMPORARY; slot++)
        machine->slots[slot].unknown = 0;
    for (int slot = SLOT_MASK; slot < SLOT_COUNT; slot++)
        machine->slots[slot].unknown = ALL_BITS;
    machine->slots[SLOT_ZERO].bits = machine->slots[SLOT_ZERO + 1].bits = 0;
    machine->slots[SLOT_UNKNOWN].unknown = machine->slots[SLOT_UNKNOWN + 1].unknown = ALL_BITS;
    machine->slots[SLOT_FLAGS] = (Value){
        (eflags & FLAG_CARRY) | (eflags >> 5 & (FLAG_ZERO | FLAG_SIGN)) |
            (eflags >> 8 & FLAG_OVERFLOW),
        (eflags >> 2 ^ (eflags & eflags >> 6)) % 2 * FLAG_PARITY,
    };
    machine->slots[SLOT_DIRECTION].bits = 1 - (eflags >> 9 & 2);
    machine->slots[SLOT_FS].bits = fs_base;
    machine->slots[SLOT_MODES].unknown = ALL_BITS;
    machine->knows_vectors = false;

    machine->serial++;
    for (__u32 i = 0; i < MAX_LINES && i < machine->line_count; i++) {
        line_place(machine, machine->lines[i].address)->tag = 0;
        *line_chain(machine, machine->lines[i].address) = 0;
    }
    machine->checkpoint = 0;
    machine->budget = budget;
    machine->line_count = machine->mapping_count = 0;
    Trace *trace = &machine->trace;
    trace->wanted_file = trace->wanted_offset = trace->wanted_address = trace->wanted_page = 0;
    trace->steps = trace->lines = trace->divisions = 0;
    trace->end = COUNTER_ENDED_BUDGET;
    trace->first_uop = trace->last_uop = NO_UOP;
    trace->jump_count = trace->cpu_to_nudge = trace->unproven_count = 0;
}

/* From either of the two structures in which Linux hands out registers. */
#define MACHINE_SET_REGISTERS(machine, registers)                                                  \
    do {                                                                                           \
        (machine)->slots[0].bits = (registers)->rax;                                               \
        (machine)->slots[1].bits = (registers)->rcx;                                               \
        (machine)->slots[2].bits = (registers)->rdx;                                               \
        (machine)->slots[3].bits = (registers)->rbx;                                               \
        (machine)->slots[4].bits = (registers)->rsp;                                               \
        (machine)->slots[5].bits = (registers)->rbp;                                               \
        (machine)->slots[6].bits = (registers)->rsi;                                               \
        (machine)->slots[7].bits = (registers)->rdi;                                               \
        (machine)->slots[8].bits = (registers)->r8;                                                \
        (machine)->slots[9].bits = (registers)->r9;                                                \
        (machine)->slots[10].bits = (registers)->r10;                                              \
        (machine)->slots[11].bits = (registers)->r11;                                              \
        (machine)->slots[12].bits = (registers)->r12;                                              \
        (machine)->slots[13].bits = (registers)->r13;                                              \
        (machine)->slots[14].bits = (registers)->r14;                                              \
        (machine)->slots[15].bits = (registers)->r15;                                              \
    } while (0)
