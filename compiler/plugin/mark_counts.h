/* For the plugin: the counts of a function's blocks and edges, from what its marks showed. */
#pragma once

#include <stddef.h>

#include "compiler/mark_fact.h"

typedef struct {
    uint32_t from, to;
    double guess; /* the compiler's own probability */
    double count; /* the result */
} FlowEdge;

/* Of code that is known to have run, though no sample may have shown it. */
#define LEAST_COUNT (OBSERVATION / 2.0)

/* Sets the count of each edge, and raises that of each block in `counts`. The facts may be false.
 */
void mark_counts_solve(FactRange facts, uint32_t block_count, FlowEdge *edges, size_t edge_count,
                       double *counts);
