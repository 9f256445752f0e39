/* Private to estimator/: the ways in which the model answers a query from a flow graph. */
#pragma once

#include "estimator/heuristic.h"
#include "estimator/markov_chain.h"

/* How many paths of each length a search may keep. */
static inline uint32_t search_width(const PathQuery *query)
{
    return MAX(2 * query->top, 200000 / MAX(query->length, 8));
}

/* What a search of the chain needs. It serves again if the query's length is lowered. */
typedef struct {
    const FlowGraph *graph;
    MarkovChain *chain;
    const PathHeuristic *heuristic;
    const PathHeuristic *unfiltered; /* NULL if the total is known */
} ChainTables;

/* For the method `context`, or without `uses_context` the method `edge`. */
ChainTables chain_tables_new(const FlowGraph *graph, bool uses_context);
void chain_tables_clear(ChainTables *tables);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ChainTables, chain_tables_clear)

/* Each of these fills in the paths, the total and cut_short. */
HotPaths search_markov_chain(const ChainTables *tables);
HotPaths search_join_min(const FlowGraph *graph);

/* Of a graph in function scope. The result is as for model_superblocks(). */
GArray *superblocks_form(const FlowGraph *flow, uint32_t module, uint32_t growth_percent);
