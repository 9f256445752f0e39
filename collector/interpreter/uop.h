/*
 * Micro-ops: the small instruction set into which machine code is translated, and which the
 * interpreter runs. They read and write numbered slots (registers.h). They hold no address of a
 * process, only offsets in their segment, so all processes that run a file share its micro-ops.
 *
 * In the comments below, A is slot a, B is slot b plus imm, and the address of an access is
 * slot a + (slot b << aux) + imm. A result goes to slot dst, cut to the operation's size and
 * extended with zeros.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

typedef __u8 Operation;

typedef struct {
    Operation operation;
    __u8 dst, a, b;
    __u8 shift; /* 64 less the size in bits */
    __u8 aux;
    __u16 condition; /* a truth table, indexed by four flags; aux then has those that it reads */
    __s32 imm;
    __u32 target;   /* of a direct branch: an index in the code cache, or see UNLINKED */
    __u32 position; /* of its instruction; see PlacedSegment */
} Uop;

enum {
    /* These always take the slow path. */
    UOP_END,             /* aux is the Counter that says why */
    UOP_GOTO,            /* to target, which is no branch of the program */
    UOP_GOTO_IF_ZERO,    /* the same, if A is 0 */
    UOP_BRANCH_ON_VALUE, /* on the flags that a test of A would give */
    UOP_JUMP,
    UOP_CALL, /* imm is the return address in the segment */
    UOP_CALL_INDIRECT,
    UOP_JUMP_INDIRECT,
    UOP_RETURN,
    UOP_FLOAT,        /* aux is a FloatOperation, and `condition` the `shift` of its operands */
    UOP_FUSED,        /* A * B + slot `condition`, with FUSED_ bits in aux */
    UOP_FLAGS_FLOAT,  /* sets all flags from the order of A and B */
    UOP_PACKED_EQUAL, /* for these, the size is that of the elements, and aux has PACKED_ bits */
    UOP_PACKED_LESS,
    UOP_PACKED_LEAST,
    UOP_PACKED_ADD,
    UOP_PACKED_SUBTRACT,
    UOP_ELEMENTS,      /* one by one: aux is an ElementOperation, plus PACKED_SIGNED */
    UOP_GATHER_SIGNS,  /* A, with the top bits of B's elements added at bit aux */
    UOP_SPREAD_BITS,   /* a mask of elements, from the bits of A at bit aux */
    UOP_MULTIPLY_HIGH, /* signed if aux */
    UOP_SWAP_BYTES,
    UOP_TRAILING_ZEROS, /* if aux, unknown for 0 */
    UOP_LEADING_ZEROS,
    UOP_COUNT_ONES,
    FIRST_ARCH_OPERATION, /* these numbers are left to each instruction set */
    LAST_SLOW_OPERATION = FIRST_ARCH_OPERATION + 7,

    /* These take it for unknown bits, for a miss in the table of recent lines, or to branch. */
    UOP_ADDRESS, /* once in the cache, b is multiplied by target instead of shifted */
    UOP_LOAD,
    UOP_STORE, /* slot dst, plus target as a signed number */
    UOP_PUSH,  /* B */
    UOP_POP,
    UOP_COMPARE, /* sets all flags from A - B */
    UOP_BRANCH,

    /* These take it in a watched look-ahead. */
    UOP_SELECT,   /* B if the condition holds, else A */
    UOP_PREFETCH, /* has an address, and does nothing */

    /* These never do. */
    UOP_NOTHING,
    UOP_MOVE, /* B */
    UOP_SUBTRACT,
    UOP_AND,
    UOP_AND_NOT, /* ~A & B */
    UOP_OR,
    UOP_XOR,
    UOP_SHIFT_LEFT, /* by B & aux */
    UOP_SHIFT_RIGHT,
    UOP_SHIFT_SIGNED,
    UOP_ROTATE_LEFT,
    UOP_EXTEND, /* the sign of A, of which the top aux bits are not part */
    UOP_MERGE,  /* A, with bits of B from bit `condition` on put in at bit aux */
    UOP_MULTIPLY,
    UOP_MOVE_PAIR,      /* slots a and a + 1 */
    UOP_CONSTANT,       /* target is the high half, imm the low */
    UOP_FLAGS_ADD,      /* sets the flags in the mask dst, and makes those in aux unknown */
    UOP_FLAGS_SUBTRACT, /* both with a carry from slot `condition` */
    UOP_FLAGS_AND,
};

static inline bool uop_is_goto(const Uop *uop)
{
    return uop->operation == UOP_GOTO || uop->operation == UOP_GOTO_IF_ZERO;
}

typedef enum {
    FLOAT_ADD,
    FLOAT_SUBTRACT,
    FLOAT_MULTIPLY,
    FLOAT_DIVIDE,
    FLOAT_MINIMUM, /* both give B if the operands are equal */
    FLOAT_MAXIMUM,
    FLOAT_COMPARE, /* all ones if target has the ORDER_ bit of A and B */
    FLOAT_ROOT,    /* the rest take only B */
    FLOAT_FLOOR,   /* the translator relies on the order of these three */
    FLOAT_CEILING,
    FLOAT_TRUNCATE,
    FLOAT_CONVERT,
    FLOAT_FROM_INTEGER,
    FLOAT_TO_INTEGER,
    FLOAT_ROUND,
    FLOAT_TO_NEAREST_INTEGER,
    FLOAT_PACKED = 32, /* added to one of the others: for each element of the slots */
} FloatOperation;

enum {
    ORDER_LESS = 1,
    ORDER_EQUAL = 2,
    ORDER_GREATER = 4,
    FUSED_NEGATES_PRODUCT = 1,
    FUSED_NEGATES_ADDEND = 2,
};

enum {
    PACKED_SIGNED = 1,
    PACKED_REVERSED = 2,
};

typedef enum {
    ELEMENT_PRODUCT = 0,
    ELEMENT_HIGH_PRODUCT = 2,
    ELEMENT_PRODUCTS_OF_HALVES = 4, /* added up, and signed */
    ELEMENT_SATURATED_SUM = 6,
    ELEMENT_SATURATED_DIFFERENCE = 8,
    ELEMENT_NARROWED = 10,     /* the signed elements of twice the size, from A and then from B */
    ELEMENT_SHIFTED_LEFT = 12, /* by all of B */
    ELEMENT_SHIFTED_RIGHT = 14,
} ElementOperation;
