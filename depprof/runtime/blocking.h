/* SPDX-License-Identifier: MIT */
/*
 * Whether a dependence blocks a loop. It is decided here and nowhere else, in two steps.
 * dependence_uses() says what one carried dependence shows about its variable, and uses_effect()
 * judges the union of all that is known of the variable. depprof/evidence.c takes the first step
 * for each dependence of a finished run, and depprof/verdict.c takes the second over all runs.
 * Uses also come from the graph as a whole (evidence.c) and from the compiler (plugin/scalars.cc),
 * but only uses_effect() judges them.
 *
 * The run-time takes both steps at once, in dependence_surely_blocks(), to stop watching a loop
 * early. It knows less than the analysis will, so it must assume the best of whatever it cannot
 * tell. It also trusts LOOP_HAS_RECURRENCE, which the compiler sets along with USE_CARRIES_VALUE.
 */
#pragma once

#include <stdbool.h>

#include "depprof/runtime/abi.h"

/*
 * A kind beside those of DependenceKind: an anti dependence whose read was upward-exposed, that
 * is, it saw a value from before the loop. A private copy cures every other anti dependence.
 */
#define DEPENDENCE_EXPOSED (DEPENDENCE_OUTPUT + 1)

typedef struct {
    uint32_t traits; /* SiteTraits */
    bool is_step;    /* it adds the same amount once in every iteration of the loop */
} DependenceEnd;

/* Returns VariableUse. A source that is not known has the sink's traits, without an operator. */
static inline uint32_t dependence_uses(unsigned kind, DependenceEnd source, DependenceEnd sink)
{
    uint32_t operation = site_operator(sink.traits), uses = 0;
    bool accumulates = operation && operation == site_operator(source.traits);
    if (kind != DEPENDENCE_FLOW && kind != DEPENDENCE_EXPOSED)
        uses = accumulates || sink.is_step ? 0 : USE_REUSED;
    else if (accumulates)
        uses = USE_ACCUMULATED;
    else /* The end that writes decides. */
        uses = (kind == DEPENDENCE_FLOW ? source : sink).is_step ? USE_STEPPED : USE_CARRIES_VALUE;

    /* A clause redirects a name to a thread's copy, but not a pointer. */
    if (!(source.traits & sink.traits & SITE_NAMED))
        uses |= (source.traits | sink.traits) & SITE_NAMED ? USE_ALIASED : USE_BEHIND_POINTER;
    return uses;
}

/* From the best to the worst. The last two make a loop dependent. */
typedef enum {
    EFFECT_HARMLESS, /* at most, it needs a clause */
    EFFECT_DOUBTFUL,
    EFFECT_NEEDS_REWRITE, /* no value passes between iterations, but no clause separates them */
    EFFECT_BLOCKS,
} VariableEffect;

/* `operators` are the ReductionOperator by which the variable is accumulated. */
static inline VariableEffect uses_effect(uint32_t uses, uint32_t operators)
{
    const uint32_t beyond_clauses = USE_ALIASED | USE_BEHIND_POINTER;
    if (uses & USE_CARRIES_VALUE)
        return EFFECT_BLOCKS;
    if (uses & USE_STEPPED)
        return uses & (USE_UNEVEN | USE_REUSED | beyond_clauses) ? EFFECT_BLOCKS : EFFECT_HARMLESS;
    if (uses & USE_ACCUMULATED) {
        bool has_one_operator = __builtin_popcount(operators) == 1 && operators <= REDUCE_OR;
        if (uses & (USE_PARTIAL_SEEN | USE_REUSED) || !has_one_operator)
            return EFFECT_BLOCKS;
        /* A reduction clause for these would compile, and give wrong results. */
        return uses & (USE_ALIASED | USE_OTHER_ELEMENTS) && !(uses & USE_NO_OPERAND)
                   ? EFFECT_NEEDS_REWRITE
                   : EFFECT_HARMLESS;
    }
    if (!(uses & USE_REUSED))
        return EFFECT_HARMLESS;
    if (uses & USE_EARLY_OUT)
        return EFFECT_BLOCKS;
    if (uses & beyond_clauses)
        return EFFECT_NEEDS_REWRITE;
    return uses & USE_UNWATCHED ? EFFECT_DOUBTFUL : EFFECT_HARMLESS;
}

/*
 * Whether the loop will be dependent, whatever else turns up. More uses can make a step or an
 * accumulation look better, but nothing else; tests/unit/test_blocking.c tries all combinations.
 */
static inline bool dependence_surely_blocks(unsigned kind, DependenceEnd source, DependenceEnd sink)
{
    uint32_t uses = dependence_uses(kind, source, sink);
    return !(uses & (USE_STEPPED | USE_ACCUMULATED)) && uses_effect(uses, 0) > EFFECT_DOUBTFUL;
}
