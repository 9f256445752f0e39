/*
 * Private to estimator/: the probability of each next step, given the steps before it. This is a
 * variable-order Markov model, and context_tree.c explains it.
 */
#pragma once

#include "estimator/trip_counts.h"

typedef struct {
    uint32_t step;
    float probability;
    Sketch sketch; /* of its logarithm */
} ContextOutcome;

typedef struct Context Context;
typedef struct ContextExtension ContextExtension;

/* A sequence of steps that some sample holds, and what is likely to follow it. */
struct Context {
    const ContextOutcome *outcomes; /* at least one, by step; they add up to 1 */
    uint32_t outcome_count;
    uint32_t site;         /* the branch that comes next */
    uint16_t depth;        /* in steps */
    uint16_t open_calls;   /* the calls among them that have not returned */
    TripProgress progress; /* that they show */
    uint32_t extension_count;
    ContextExtension *extensions; /* the outcomes that were seen to follow, by step */
    Context *suffix;              /* without the first step; NULL at depth 0 */
};

typedef struct ContextTree ContextTree;

/* The graph's set owns it. Without `trips`, every context has depth 0. */
ContextTree *context_tree_new(const FlowGraph *graph, const TripCounts *trips);

/* Of the contexts that searches have made. */
size_t context_tree_bytes(const ContextTree *tree);

/*
 * The longest known suffix of `context`, which may be NULL, followed by `step`. NULL if nothing is
 * known to follow that step.
 */
Context *context_tree_follow(ContextTree *tree, Context *context, uint32_t step);

/* Whether a sample holds the context followed by the step. */
bool context_was_followed_by(const Context *context, uint32_t step);
