/*
 * Which part of a function's graph to draw. Large graphs cannot be read, and the time that their
 * layout takes grows steeply.
 */
#pragma once

#include "report/cfg/visits.h"

/* Each array holds uint32_t. */
typedef struct {
    GArray *blocks;
    GArray *column; /* those to draw one above the other; none if the function is whole */
    GArray *arcs;   /* the heaviest first */
} Subgraph;

void subgraph_clear(Subgraph *subgraph);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Subgraph, subgraph_clear)

/*
 * A small function is whole. Of a large one, it has all of `focus` and its hottest neighbours or,
 * if that is NULL, the hottest blocks.
 */
Subgraph subgraph_choose(const CodeMap *map, uint32_t function, const FunctionVisit *focus);

/* By how many blocks it leads down the column; 0 if an end is not in the column. */
int subgraph_descent(const Subgraph *subgraph, const CodeArc *arc);
