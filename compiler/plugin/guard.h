/*
 * Proposes one test of a value that stands for several tests of what is computed from it. A
 * proposal is only a guess: the planner removes a branch only once knowledge_after() proves it.
 */
#pragma once

#include "compiler/plugin/path_code.h"

/*
 * Narrows `guard`, on the value `root`, towards making the comparison hold. `known` has each
 * value's knowledge. Fails if the comparison is not of `root`, or cannot be said in a guard.
 */
bool guard_narrow(Knowledge *guard, uint32_t root, const PathCode *code, const Knowledge *known,
                  Comparison comparison);

/* One part of a guard as it is compiled: in the unsigned type of its value's width. */
typedef struct {
    Operation
        operation; /* AND or REMAINDER, whose result must equal `bound`; or ADD, not exceed it */
    uint64_t constant, bound;
} GuardTest;

enum {
    MAX_GUARD_TESTS = 3,
};

/* Returns their number. */
unsigned guard_tests(Knowledge guard, IntegerType type, GuardTest tests[MAX_GUARD_TESTS]);
