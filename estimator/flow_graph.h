/*
 * Private to estimator/: the control-flow graph that the samples show, in one query's scope.
 * A site is a branch instruction, and its outcomes are the transfers that were seen to leave it.
 * Sites are in order of address. A step is the index of a transfer, and its flow is how often it
 * ran.
 */
#pragma once

#include "estimator/sample_set.h"
#include "estimator/sketch.h"

#define NO_SITE UINT32_MAX
#define NO_STEP UINT32_MAX

typedef struct {
    uint32_t first, count; /* in the graph's outcomes, which are sorted within a site */
    double flow;
} BranchSite;

typedef struct {
    SampleSet *set;
    BranchSite *sites;
    uint32_t site_count;
    uint32_t *outcomes;
    double edge_flow; /* of all edges together */

    /* One of each for every transfer. */
    const double *flow;   /* how often it ran */
    Sketch *sketch;       /* of the logarithm of the flow */
    uint32_t *site;       /* that it leaves; NO_SITE if its flow is 0 */
    uint32_t *next_site;  /* that follows it in the scope; NO_SITE if none is known */
    uint32_t *local_site; /* the same in function scope, whatever the query's */
    /* The returns to one address form a list, ended by NO_STEP. A call has the head of its own. */
    uint32_t *next_return;
} FlowGraph;

/*
 * The set owns the graph. `samples` are those of the set. `flow` must outlive the graph. It rests
 * on `observed_steps`, of which the set may hold only some.
 */
FlowGraph *flow_graph_new(SampleSet *set, const GArray *samples, const double *flow,
                          double observed_steps);
