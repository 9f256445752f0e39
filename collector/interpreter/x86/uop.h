/* The micro-ops that only x86 needs. A and B are as in the interpreter's uop.h. */
#pragma once

#include "collector/interpreter/uop.h"

enum {
    UOP_DIVIDE = FIRST_ARCH_OPERATION, /* rdx:rax by A, into rax and rdx; signed if aux */
    UOP_LOW_BITS,                      /* bzhi: as many bits of A as the low byte of B says */
    UOP_TERNARY,       /* vpternlog of A, B and slot `condition`, by the truth table in aux */
    UOP_SHUFFLE_BYTES, /* pshufb of slots a and a + 1, as B says */
    UOP_CLEAR_UPPER,   /* vzeroupper */
    UOP_MATCH_STRINGS, /* pcmpistri of the pairs of slots at a and b, with MATCH_ bits in aux */
};

/* The modes of pcmpistri that are modelled. It compares bytes, and finds the first match. */
enum {
    MATCH_SIGNED = 0x02,
    MATCH_EACH = 0x08, /* or else any */
    MATCH_NEGATED = 0x10,
    MATCH_NEGATES_ONLY_VALID = 0x20,
};
