/* A thread's vector registers and floating-point modes, from where xsave has put them. */
#pragma once

#include "collector/interpreter/machine.h"

/* The parts of the state, as bits. One that is not in use is not saved, and is all zeros. */
enum {
    PART_X87 = 1 << 0,
    PART_XMM = 1 << 1,
    PART_YMM = 1 << 2,
    PART_BOUNDS = 1 << 3,
    PART_BOUNDS_STATUS = 1 << 4,
    PART_MASKS = 1 << 5,
    PART_ZMM_TOPS = 1 << 6,
    PART_WIDE_ZMM = 1 << 7,
};

enum {
    INITIAL_X87_CONTROL = 0x37f,
    MASK_WORDS = 8,
    ZMM_TOP_WORDS = 64,
    WIDE_ZMM_WORDS = 128,
    BOUNDS_WORDS = 8,
    LATER_WORDS = 256, /* enough for the parts above in every layout */
};

typedef struct {
    __u16 x87_control, x87_rest[11];
    __u32 mxcsr, mxcsr_rest[33];
    __u64 xmm[NARROW_REGISTERS][2];
    __u64 reserved[12];
    __u64 parts_in_use;
    __u64 compacted_parts; /* 0 in the standard layout */
    __u64 header_rest[6];
    __u64 ymm_tops[NARROW_REGISTERS][2];
    __u64 later[LATER_WORDS];
} SavedVectors;

/* Of AVX-512's parts, as indices into `later`. */
typedef struct {
    __u32 masks, wide_zmm;
} LaterPlaces;

INLINE LaterPlaces compacted_places(__u64 parts)
{
    __u32 masks = (parts / PART_BOUNDS % 2 + parts / PART_BOUNDS_STATUS % 2) * BOUNDS_WORDS;
    return (LaterPlaces){masks, parts & PART_WIDE_ZMM ? masks + MASK_WORDS + ZMM_TOP_WORDS : 0};
}

INLINE Value saved_word(const SavedVectors *saved, __u64 part, __u64 word)
{
    return (Value){word & -(saved->parts_in_use / part % 2), 0};
}

/* After machine_reset(). `places` are those of the standard layout, or zeros if they are not known.
 */
INLINE void machine_set_vectors(Machine *machine, const SavedVectors *saved, LaterPlaces places)
{
    if (saved->compacted_parts)
        places = compacted_places(saved->compacted_parts);
    machine->knows_vectors = true;
    for (int i = 0; i < NARROW_REGISTERS * 2; i++) {
        Value *lane = &machine->slots[SLOT_VECTOR + i / 2 * NARROW_LANES + i % 2];
        lane[0] = saved_word(saved, PART_XMM, saved->xmm[i / 2][i % 2]);
        lane[2] = saved_word(saved, PART_YMM, saved->ymm_tops[i / 2][i % 2]);
    }
    __u64 x87 = saved->parts_in_use & PART_X87 ? saved->x87_control : INITIAL_X87_CONTROL;
    machine->slots[SLOT_MODES] =
        (Value){x87 << X87_CONTROL_BIT | saved->mxcsr,
                saved->parts_in_use & PART_XMM ? MXCSR_STATUS : (__u32)ALL_BITS};
    if (!places.wide_zmm)
        return;
    for (__u32 i = 0; i < MASK_WORDS; i++)
        machine->slots[SLOT_MASK + i] =
            saved_word(saved, PART_MASKS, saved->later[(places.masks + i) % LATER_WORDS]);
    for (__u32 i = 0; i < WIDE_ZMM_WORDS; i++)
        machine->slots[SLOT_WIDE_VECTOR + i] =
            saved_word(saved, PART_WIDE_ZMM, saved->later[(places.wide_zmm + i) % LATER_WORDS]);
}
