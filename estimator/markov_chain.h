/*
 * Private to estimator/: the program as a Markov chain, which takes a path one edge further.
 *
 * The context tree gives the probability of each next step. Jumps, calls and returns are steps but
 * not edges, so the chain goes on through them until it has taken an edge. It also keeps a stack of
 * the path's own calls, and sends a return to the innermost one, however long ago that was. A
 * return with no call in the path is predicted like any other branch. And it counts the rounds of
 * loops that are longer than a context, for trip_counts.h.
 *
 * The probabilities of a step's outcomes add up to 1. So the counts of a path's extensions add up
 * to its own count, less what leaves the scope or the known code, and no count ever grows.
 */
#pragma once

#include "estimator/context_tree.h"

/*
 * One way in which a path can have run. A path has several when different returns and calls lead
 * to the same edges.
 */
typedef struct {
    double count;
    Context *context;      /* before the last step; NULL if that is the first */
    uint32_t step;         /* the last */
    uint32_t stack;        /* the calls before it that have not returned; 0 for none */
    TripProgress progress; /* before it */
    Sketch sketch;         /* of the logarithm of the count */
} ChainState;

typedef struct MarkovChain MarkovChain;

/* Without `uses_context`, the chain has order 0: branches and returns are independent. */
MarkovChain *markov_chain_new(const FlowGraph *graph, bool uses_context);
void markov_chain_free(MarkovChain *chain);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MarkovChain, markov_chain_free)

/* It grows as paths are extended. */
size_t markov_chain_bytes(const MarkovChain *chain);

/* The path of just that step. */
static inline ChainState chain_state_start(const FlowGraph *graph, uint32_t step)
{
    return (ChainState){.count = graph->flow[step], .step = step, .sketch = graph->sketch[step]};
}

/* Adds `other` to `state`, whose context and stack stay. */
void chain_state_merge(ChainState *state, const ChainState *other);

/*
 * The states of every path that is one edge longer, sorted by that edge. Returns whose count would
 * be below `least_count` are not followed. The array lasts until the next call.
 */
GArray *markov_chain_extend(MarkovChain *chain, const ChainState *states, size_t count,
                            double least_count);
