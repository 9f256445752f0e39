/* Finds the edges of a function's flow graph that ran between one mark and the next. */
#pragma once

#include <stddef.h>

#include "compiler/profile/mark_count.h"

typedef struct {
    uint32_t from, to;
    double guess; /* the compiler's own probability */
    double count; /* the result */
} FlowEdge;

/* Of code that is known to have run, though no sample may have shown it. */
#define LEAST_COUNT (OBSERVATION / 2.0)

enum {
    MAX_BLOCKS_BETWEEN_MARKS = 8,
};

/*
 * Sets the count of each edge. `counts` comes with the least count of each block, and gets the
 * final one. `observed` is the function's part of the profile, which may be stale or damaged.
 */
void mark_routing_solve(MarkCounts observed, uint32_t block_count, FlowEdge *edges,
                        size_t edge_count, double *counts);

/*
 * For a superblock, which needs one certain route: fills in the blocks after `from`, up to and with
 * `to`, and returns their number. That is 0 unless one route skips fewer marks than any other.
 * `edges` is sorted by `from`.
 */
uint32_t mark_routing_find_path(MarkCounts observed, const FlowEdge *edges, size_t edge_count,
                                uint32_t from, uint32_t to,
                                uint32_t route[MAX_BLOCKS_BETWEEN_MARKS]);
