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
    MARK_COUNT_KINDS,
} MarkCountKind;

typedef struct {
    FunctionKey function;
    uint32_t kind; /* a MarkCountKind */
    uint32_t from, to, block;
    uint64_t count;
} MarkCount;

typedef struct {
    const MarkCount *begin, *end;
} MarkCounts;

int mark_count_order(const void *left, const void *right);

MarkCounts mark_counts_of_functions(MarkCounts counts, FunctionKey lowest, FunctionKey highest);

/* `counts` must be those of one function. */
MarkCounts mark_counts_of_kind(MarkCounts counts, MarkCountKind kind);

/* A group is a range of counts that have the same `from`. */
MarkCounts mark_counts_first_group(MarkCounts counts);

#define FOR_EACH_GROUP(group, counts)                                                              \
    for (MarkCounts group = mark_counts_first_group(counts); (group).begin < (counts).end;         \
         (group) = mark_counts_first_group((MarkCounts){(group).end, (counts).end}))

/* Whether any count is above 0. */
bool mark_counts_show_a_run(MarkCounts counts);
