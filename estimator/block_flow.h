/* Private to estimator/: the basic blocks of a flow graph in function scope, and their ways in. */
#pragma once

#include "estimator/flow_graph.h"

#define NO_BLOCK UINT32_MAX

typedef struct {
    CodeAddress start, end;
    uint32_t site; /* of the branch that ends it; NO_SITE if it runs into the next block */
    double count;
    uint32_t ways_in;
    /* Of the way in that is most used, not counting those that close a loop. */
    uint32_t before, step_before; /* NO_BLOCK for none; NO_STEP if that block runs into it */
    double flow_before;
    bool heads_loop;
} BlockNode;

typedef struct {
    const FlowGraph *flow;
    BlockNode *blocks; /* by address */
    uint32_t count;
    uint32_t *after; /* for each step: the block that it leads to in its function, or NO_BLOCK */
} BlockFlow;

/* The flow graph's set owns its arrays. */
BlockFlow block_flow_build(const FlowGraph *flow);
