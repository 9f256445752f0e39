/* Turns the counts of a function's old version into counts of the current one. */
#pragma once

#include <stddef.h>

#include "compiler/plugin/stale/block_matching.h"

typedef struct {
    MarkCount *records; /* in no order, and without a function. For free() */
    size_t count;
    double share; /* of the old counts, that found a place */
} Translation;

/* `old` has counts and a signature, and `current` a signature. */
Translation stale_counts_by_blocks(MarkCounts old, MarkCounts current,
                                   const BlockMatching *matching);

/*
 * `old` and `lines` have COUNT_OF_LINE, the latter with the block of each. If it `needs_proof`, a
 * function that made no calls gets nothing.
 */
Translation stale_counts_by_lines(MarkCounts old, MarkCounts lines, MarkCounts current,
                                  bool needs_proof);
