/* Private to estimator/: the ways in which the model answers a query from a flow graph. */
#pragma once

#include "estimator/flow_graph.h"

/* How many paths of each length a search may keep. */
static inline uint32_t search_width(const PathQuery *query)
{
    return MAX(2 * query->top, 200000 / MAX(query->length, 8));
}

/*
 * Each of these fills in the paths, the total and cut_short. The first is the method `context`, or
 * without `uses_context` the method `edge`.
 */
HotPaths search_markov_chain(const FlowGraph *graph, bool uses_context);
HotPaths search_join_min(const FlowGraph *graph);

/* Of a graph in function scope. The result is as for model_superblocks(). */
GArray *superblocks_form(const FlowGraph *flow, uint32_t module, uint32_t growth_percent);
