/* A thread's vector registers and floating-point modes, as xsave lays them out. */
#pragma once

#include <linux/types.h>

#include "collector/interpreter/x86/registers.h"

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
    __u64 later[LATER_WORDS]; /* the parts whose places depend on the layout and the CPU */
} SavedVectors;
