/*
 * Private to estimator/: the small loops of a flow graph that have one way out. A conditional
 * branch is the test of one if every way on from one of its outcomes, stepping over calls, comes
 * back to it within a few sites, and its other outcome lies outside those. No dominators are
 * needed, so the entry of the function need not have been sampled.
 */
#pragma once

#include "estimator/flow_graph.h"

enum {
    LOOPS_ENTERED_AT_ONCE = 2,
};

typedef struct {
    uint32_t stay, leave; /* the two outcomes of its test */
} SimpleLoop;

/* What a step does to loops, which are numbered from 1. */
typedef struct {
    uint16_t tests;                         /* the loop of whose test it is an outcome, or 0 */
    uint16_t enters[LOOPS_ENTERED_AT_ONCE]; /* ends at the first 0 */
} StepLoops;

/* Returns SimpleLoop, of which the first is unused, and fills in each transfer's `effects`. */
GArray *simple_loops_find(const FlowGraph *graph, StepLoops *effects);
