/*
 * The section in which `pathprof cc --mark` says where each of GCC's blocks begins in the code. It
 * is an array of BlockMark, in which each emitted function has a table of marks, and each function
 * of the source a table with its signature. See docs/formats.md.
 */
#pragma once

#include <stdint.h>

#define BLOCK_MARK_SECTION ".debug_pathprof"

typedef enum {
    /*
     * Opens a table, at the function's entry. `number` is the layout. In place of a checksum it has
     * GCC's major version, where 0 stands for 12.
     */
    BLOCK_MARK_FUNCTION,
    BLOCK_MARK_BLOCK,
    BLOCK_MARK_LAST_BLOCK, /* one from which control can only leave its function */
    BLOCK_MARK_CALL,       /* ahead of an indirect call */
    /*
     * Its `number` is the hash of the source file of the static functions whose marks follow in the
     * table, or 0 for other functions. The reader of the section passes none of these on.
     */
    BLOCK_MARK_UNIT,
    /*
     * The records of a signature have this kind and the next ones. Each is a MarkCount, with `from`
     * in `number`, and `to` and `block` in the lower and upper half of `address`.
     */
    BLOCK_MARK_SIGNATURE,
    BLOCK_MARK_KINDS = BLOCK_MARK_SIGNATURE + 4,
} BlockMarkKind;

enum {
    BLOCK_MARK_LAYOUT = 1,
    SIGNATURE_LAYOUT = 2,
    /* Blocks are numbered in reverse postorder, after these two, which hold no code. */
    ENTRY_NUMBER = 0,
    EXIT_NUMBER = 1,
};

/* A hash of a function's name in the upper half, and a checksum of its body in the lower. */
typedef uint64_t FunctionKey;

static inline FunctionKey function_key(uint32_t name_hash, uint32_t checksum)
{
    return (uint64_t)name_hash << 32 | checksum;
}

static inline uint32_t key_name_hash(FunctionKey key)
{
    return key >> 32;
}

/* What stands for the hash of a name that functions in several files of one name have. */
static inline uint32_t namesake_hash(uint32_t name_hash, uint32_t unit)
{
    uint32_t hash = (name_hash ^ unit) & INT32_MAX;
    return hash ? hash : 1;
}

typedef struct {
    uint64_t address;
    FunctionKey function; /* that the block belongs to, which may have been inlined here */
    uint32_t number;      /* of the block, or of the call, in that function */
    uint16_t kind;        /* a BlockMarkKind */
    /* It stands ahead of a label, so a jump to its address does not pass it. */
    uint8_t before_label;
    /* 1 in the emitted function, and one more for each inlined call; 0 if it is not known. */
    uint8_t depth;
} BlockMark;
