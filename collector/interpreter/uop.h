/*
 * Micro-ops, and the cache in which the decoder publishes them to the interpreter. Shared with BPF.
 *
 * Micro-ops do not depend on where a module is loaded, so all processes share them. The decoder is
 * untrusted and writes while others read: any contents must be safe to run.
 */
#pragma once

#include <linux/types.h>

/* Where a bit of `unknown` is set, that bit of `bits` means nothing. */
typedef struct {
    __u64 bits, unknown;
} Value;

/* The 16 general registers come first, by their numbers in the instruction set. */
enum {
    SLOT_RAX = 0,
    SLOT_RCX = 1,
    SLOT_RDX = 2,
    SLOT_RSP = 4,
    SLOT_RBP = 5,
    SLOT_RSI = 6,
    SLOT_RDI = 7,
    GENERAL_REGISTERS = 16,
    SLOT_ZERO = 16,    /* a pair */
    SLOT_UNKNOWN = 18, /* a pair */
    SLOT_FLAGS = 20,
    SLOT_DIRECTION, /* of string instructions: 1 or -1 */
    SLOT_FS,
    SLOT_BASE,      /* where the running segment begins in the process */
    SLOT_MODES,     /* MXCSR, with the x87 control word above it */
    SLOT_TEMPORARY, /* the first of those that live within one instruction */
    SLOT_MASK = 56,
    /* Slots have 8-bit numbers. zmm16 and up, which libc uses, are whole; of the rest, 256 bits. */
    SLOT_VECTOR = 64,
    NARROW_LANES = 4,
    NARROW_REGISTERS = 16,
    SLOT_WIDE_VECTOR = SLOT_VECTOR + NARROW_REGISTERS * NARROW_LANES,
    MAX_LANES = 8,
    SLOT_COUNT = 256,
};

enum {
    MXCSR_STATUS = 0x3f, /* never known */
    MXCSR_ROUNDING_AND_TRAPS = 0x7f80,
    MXCSR_NEAREST_WITHOUT_TRAPS = 0x1f80,
    X87_CONTROL_BIT = 32,
};

/* Parity has no value of its own. It is known only after a comparison of floats, as carry & zero.
 */
enum {
    FLAG_CARRY = 1,
    FLAG_ZERO = 2,
    FLAG_SIGN = 4,
    FLAG_OVERFLOW = 8,
    ALL_FLAGS = 15,
    FLAG_PARITY = 16,
};

/*
 * A is slot a; B is slot b plus imm; the address is a + (b << aux) + imm. A result goes to slot
 * dst, cut to the operation's size and extended with zeros.
 */
typedef enum {
    /* These leave the inner loop. */
    UOP_END,             /* aux is the Counter that says why */
    UOP_GOTO,            /* to target, which is no branch of the program */
    UOP_GOTO_IF_ZERO,    /* the same, if A is 0 */
    UOP_BRANCH_ON_COUNT, /* on the flags that a test of rcx would give */
    UOP_JUMP,
    UOP_CALL, /* imm is the return address in the segment */
    UOP_CALL_INDIRECT,
    UOP_JUMP_INDIRECT,
    UOP_RETURN,
    UOP_FLOAT, /* aux is a FloatOperation, and `condition` the `shift` of its operands */
    UOP_FUSED, /* A * B + slot `condition`, with FUSED_ bits in aux */
    UOP_FLAGS_FLOAT,
    UOP_MATCH_STRINGS, /* pcmpistri of the pairs at a and b, in the mode aux */
    UOP_PACKED_EQUAL,  /* for these, the size is that of the elements, and aux has PACKED_ bits */
    UOP_PACKED_LESS,
    UOP_PACKED_LEAST,
    UOP_PACKED_ADD,
    UOP_PACKED_SUBTRACT,
    UOP_ELEMENTS,      /* one by one: aux is an ElementOperation, plus PACKED_SIGNED */
    UOP_GATHER_SIGNS,  /* A, with the top bits of B's elements added at bit aux */
    UOP_SPREAD_BITS,   /* a mask of elements, from the bits of A at bit aux */
    UOP_TERNARY,       /* of A, B and slot `condition`, by the truth table in aux */
    UOP_SHUFFLE_BYTES, /* of slots a and a + 1, as B says */
    UOP_CLEAR_UPPER,   /* vzeroupper */
    UOP_LOW_BITS,      /* as many of A as the low byte of B says */
    UOP_MULTIPLY_HIGH, /* signed if aux */
    UOP_DIVIDE,        /* rdx:rax by A, into rax and rdx; signed if aux */
    UOP_SWAP_BYTES,
    UOP_TRAILING_ZEROS, /* if aux, unknown for 0 */
    UOP_LEADING_ZEROS,
    UOP_COUNT_ONES,
    LAST_LEAVING_OPERATION = UOP_COUNT_ONES,

    /* These do so if they meet doubt, a line that is not at hand, or a branch that is taken. */
    UOP_ADDRESS, /* once in the cache, b is multiplied by target instead of shifted */
    UOP_LOAD,
    UOP_STORE, /* slot dst, plus target as a signed number */
    UOP_PUSH,  /* B */
    UOP_POP,
    UOP_COMPARE, /* sets all flags from A - B */
    UOP_BRANCH,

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
    UOP_SELECT, /* B if the condition holds, else A */
    UOP_MULTIPLY,
    UOP_MOVE_PAIR,      /* slots a and a + 1 */
    UOP_CONSTANT,       /* target is the high half, imm the low */
    UOP_FLAGS_ADD,      /* sets the flags in the mask dst, and makes those in aux unknown */
    UOP_FLAGS_SUBTRACT, /* both with a carry from slot `condition` */
    UOP_FLAGS_AND,
} Operation;

typedef enum {
    FLOAT_ADD,
    FLOAT_SUBTRACT,
    FLOAT_MULTIPLY,
    FLOAT_DIVIDE,
    FLOAT_MINIMUM,
    FLOAT_MAXIMUM,
    FLOAT_COMPARE, /* all ones if target has the ORDER_ bit of A and B */
    FLOAT_ROOT,    /* the rest take only B */
    FLOAT_FLOOR,   /* these three are in the order of roundsd's modes */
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

/* The modes of pcmpistri that we follow. It compares bytes, and finds the first. */
enum {
    MATCH_SIGNED = 0x02,
    MATCH_EACH = 0x08, /* or else any */
    MATCH_NEGATED = 0x10,
    MATCH_NEGATES_ONLY_VALID = 0x20,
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

typedef struct {
    __u8 operation;
    __u8 dst, a, b;
    __u8 shift; /* 64 less the size in bits */
    __u8 aux;
    __u16 condition; /* a truth table, indexed by the flags; aux has those that it reads */
    __s32 imm;
    __u32 target; /* NO_UOP until that code is decoded */
} Uop;

enum {
    UOP_BITS = 21,
    MAX_UOPS = 1 << UOP_BITS,
    MAX_STRAIGHT_UOPS = 16, /* in one run of the inner loop, which checks no bounds */
    SEGMENT_BITS = 11,
    MAX_SEGMENTS = 1 << SEGMENT_BITS,
    ENTRY_BITS = 21,
    MAX_ENTRIES = 1 << ENTRY_BITS,
    MAX_PROBES = 96, /* in each of the open-addressed tables */
    COPY_ROW_BITS = 10,
    COPY_WAYS = 4,
};

typedef struct {
    __u64 file; /* 0 in a free place */
    __u64 offset, size;
} CachedSegment;

/* That a mapping seems to be a copy of a file's text. */
typedef struct {
    __u64 tag; /* the mapping's; 0 in a free place */
    __u64 file;
    __u64 bias; /* an address less its offset in the file */
} CopiedText;

typedef struct {
    __u32 generation; /* changes when the cache is emptied, which voids the traces under way */
    __u32 has_copies;
    __u32 padding[14];
    Uop uops[MAX_UOPS + MAX_STRAIGHT_UOPS];
    __u64 entries[MAX_ENTRIES]; /* entry_key() << UOP_BITS | the instruction's first micro-op */
    CachedSegment segments[MAX_SEGMENTS];
    CopiedText copies[1 << COPY_ROW_BITS][COPY_WAYS];
} CodeCache;

static inline __u64 entry_key(__u32 segment, __u32 offset)
{
    return (__u64)offset << SEGMENT_BITS | segment;
}

/* Of the micro-ops with which a look-ahead begins there, if they are not the usual ones. */
static inline __u64 rewound_key(__u64 key)
{
    return key | (__u64)1 << (31 + SEGMENT_BITS);
}

static inline __u32 hash_bits(__u64 key, __u32 bits)
{
    return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}
