/*
 * What a profile says about GCC's own basic blocks, as found through the marks of a build.
 * marks/transitions.c derives these counts, and plugin/mark_routing.c turns them into counts of
 * edges.
 *
 * An array of them is always sorted by its members, in their order. The plugin maps such an array
 * from a file and searches it, so the functions of other source files cost it no time. The plugin's
 * C++ includes this header, which therefore needs no GLib.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "binary/marks/block_mark.h"

enum {
    /* The count of one observation in the plugin's file. GCC rounds whenever it scales a count. */
    OBSERVATION = 1024,
};

typedef enum {
    COUNT_OF_BLOCK,      /* block `from` kept its mark, which ran `count` times, perhaps 0 */
    COUNT_OF_TRANSITION, /* the next mark after that of block `from` was that of block `to` */
    COUNT_OF_CALL,       /* indirect call `from` led to the function whose name has the hash `to` */
    COUNT_OF_STEP,       /* superblock `from` was followed up to its step `to`, which is `block` */
    /*
     * A function's signature describes it, so that it can be recognized after it has changed. These
     * kinds have no count.
     */
    SIGNATURE_NAMES, /* `from` is the hash of its name alone, and `to` that of its file's name */
    SIGNATURE_BLOCK, /* block `from` has the BlockHashes in `to` and `block` */
    SIGNATURE_EDGE,  /* leads from block `from` to block `to`; `block` is 1 if a test was true */
    SIGNATURE_CALL,  /* indirect call `from` is in block `to` */
    NAME_UNSAMPLED,  /* the program had a function of this name, and no sample did; no checksum */
    /* The rest are only in the plugin's file, and have no checksum. */
    COUNT_OF_LINE, /* `from` counts from the function's first; `to` is a callee's name, or 0 */
    INDEX_ENTRY,   /* under an index_key(): the function with the name `from` and checksum `to` */
    MARK_COUNT_KINDS,
} MarkCountKind;

/* Each is 0 if the block has nothing of the kind. */
typedef struct {
    uint16_t contents;   /* the operations, with their constants and variables */
    uint16_t operations; /* the same with only fields, globals and callees */
    uint16_t callees;
    uint16_t test; /* by which it branches */
} BlockHashes;

/* For a checksum, or either hash of SIGNATURE_NAMES. No name's hash has the top bit. */
static inline FunctionKey index_key(uint32_t hash)
{
    return function_key(UINT32_MAX, hash);
}

typedef struct {
    FunctionKey function;
    uint32_t kind; /* a MarkCountKind */
    uint32_t from, to, block;
    uint64_t count;
} MarkCount;

/* The other kinds describe a function, and are the same however often it ran. */
static inline bool mark_is_counted(const MarkCount *mark)
{
    return mark->kind <= COUNT_OF_STEP;
}

static inline MarkCount signature_block(FunctionKey function, uint32_t number, BlockHashes hashes)
{
    return (MarkCount){function,
                       SIGNATURE_BLOCK,
                       number,
                       (uint32_t)hashes.contents << 16 | hashes.operations,
                       (uint32_t)hashes.callees << 16 | hashes.test,
                       0};
}

static inline BlockHashes signature_hashes(const MarkCount *block)
{
    return (BlockHashes){(uint16_t)(block->to >> 16), (uint16_t)block->to,
                         (uint16_t)(block->block >> 16), (uint16_t)block->block};
}

typedef struct {
    const MarkCount *begin, *end;
} MarkCounts;

MarkCounts mark_counts_at(const void *first, size_t count);

/* Those of a GArray. */
#define mark_counts_in(array) mark_counts_at((array)->data, (array)->len)

int mark_count_order(const void *left, const void *right);

/* Sorts them, adds up those that differ only in their counts, and returns how many are left. */
size_t mark_counts_merge(MarkCount *counts, size_t count);

MarkCounts mark_counts_of_functions(MarkCounts counts, FunctionKey lowest, FunctionKey highest);

/* Of all bodies that the name has had. */
MarkCounts mark_counts_of_hash(MarkCounts counts, uint32_t name_hash);

/* `counts` must be those of one function. */
MarkCounts mark_counts_of_kind(MarkCounts counts, MarkCountKind kind);

/* A group is a range of counts that have the same `from`. */
MarkCounts mark_counts_first_group(MarkCounts counts);

#define FOR_EACH_GROUP(group, counts)                                                              \
    for (MarkCounts group = mark_counts_first_group(counts); (group).begin < (counts).end;         \
         (group) = mark_counts_first_group((MarkCounts){(group).end, (counts).end}))

MarkCounts mark_counts_first_function(MarkCounts counts);

#define FOR_EACH_BODY(body, counts)                                                                \
    for (MarkCounts body = mark_counts_first_function(counts); (body).begin < (counts).end;        \
         (body) = mark_counts_first_function((MarkCounts){(body).end, (counts).end}))

typedef const MarkCount *MarkCountIterator;

#define FOR_EACH_COUNT(each, counts, kind)                                                         \
    for (MarkCountIterator each = mark_counts_of_kind(counts, kind).begin,                         \
                           each##_end = mark_counts_of_kind(counts, kind).end;                     \
         (each) < each##_end; (each)++)

/* The sum of the counts of blocks. */
double mark_counts_weight(MarkCounts counts);

/* Whether any count is above 0. */
bool mark_counts_show_a_run(MarkCounts counts);
