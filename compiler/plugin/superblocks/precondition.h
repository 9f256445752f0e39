/*
 * Finds a guard: one test of a value that implies several tests of what is computed from that
 * value.
 *
 * Each comparison is propagated backwards through the operations, as a precondition on their
 * operand. A precondition may be stronger than it need be, where the exact one is no AbstractValue.
 * Nothing here has to be sound, since the planner takes a guard only for a proposal, and removes a
 * branch only after the forward analysis has proved it from that guard. The exception is
 * guard_tests().
 */
#pragma once

#include "compiler/plugin/superblocks/path_code.h"

/*
 * Strengthens `guard`, on the value `root`, so that the comparison should hold. `known` has the
 * state of each value. Fails if the comparison does not depend on `root`, or no guard can express
 * it.
 */
bool precondition_add(AbstractValue *guard, uint32_t root, const PathCode *code,
                      const AbstractValue *known, Comparison comparison);

/* One part of a guard as it is compiled: in the unsigned type of its value's width. */
typedef struct {
    /* The result of AND or REMAINDER must equal `bound`, and that of ADD must not exceed it. */
    Operation operation;
    uint64_t constant, bound;
} GuardTest;

enum {
    MAX_GUARD_TESTS = 3,
};

/* Returns their number. Only values in the guard's set may pass them all. */
unsigned guard_tests(AbstractValue guard, IntegerType type, GuardTest tests[MAX_GUARD_TESTS]);
