/* Decides which part of a hot path is worth a copy, and which branches that copy loses. */
#pragma once

#include "compiler/plugin/superblocks/path_code.h"

typedef enum {
    PLAN_MADE,
    PLAN_NOTHING_FOLDS,
    PLAN_TOO_LITTLE_GAIN,
} PlanVerdict;

/* The blocks after `fork`, up to `last`, are copied; and that of `fork` too if it is guarded. */
typedef struct {
    PlanVerdict verdict;
    uint32_t fork, last;
    uint32_t size;            /* of the copy, in statements: at most the budget */
    uint32_t folded, guarded; /* branches */
    double gain;              /* in executions of a branch */
} SuperblockPlan;

/* Sets the decisions of the plan's blocks. */
SuperblockPlan superblock_plan(const PathCode *code, uint32_t budget);
