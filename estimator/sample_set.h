/*
 * Private to estimator/: the samples as one query sees them. A span is steps that follow each
 * other in the query's scope: a whole sample, or what it shows of one activation of a function.
 */
#pragma once

#include "base/profile.h"
#include "estimator/hot_path.h"

enum {
    MAX_SAMPLE_SET_STEPS = 1 << 23,
};

typedef struct {
    uint32_t start, end; /* in the set's steps */
    /* In the set's unit, which keeps any profile within the range of a float. */
    float weight;
    float deviation; /* the root of the sum of its samples' squared weights, with a random sign */
    uint32_t bucket; /* of a Sketch */
} SampleSpan;

typedef struct {
    const Transfer *transfers;
    uint32_t transfer_count;
    const PathQuery *query;
    uint32_t *steps;
    uint32_t step_count;
    GArray *spans;
    GPtrArray *memory;        /* what is freed with the set */
    double unit;              /* the largest weight of a sample */
    double observed_steps;    /* with identical samples counted each time */
    double effective_samples; /* Kish's: so many of equal weight would have the same variance */
} SampleSet;

/* `samples` holds Sample, with seeds that look random and at most MAX_SAMPLE_SET_STEPS in all. */
SampleSet *sample_set_new(const GArray *transfers, const GArray *samples, const PathQuery *query);
void sample_set_free(SampleSet *set);

/*
 * The tables that a query builds from the set all live as long as it does, so it owns their memory.
 * The macro gives a zeroed array, with one element to spare so that it is never NULL.
 */
void *sample_set_own(const SampleSet *set, void *memory);
#define SAMPLE_SET_ALLOCATE(set, Type, count)                                                      \
    ((Type *)sample_set_own(set, g_new0(Type, (size_t)(count) + 1)))

static inline bool sample_set_leaves_function(const SampleSet *set, uint32_t step)
{
    const uint8_t *tail_calls = set->query->tail_calls;
    return set->transfers[step].kind == TRANSFER_RETURN || (tail_calls && tail_calls[step]);
}

/* In function scope, a return or a tail call ends a path, and is not part of it. */
static inline bool sample_set_ends_path(const SampleSet *set, uint32_t step)
{
    return set->query->scope == SCOPE_FUNCTION && sample_set_leaves_function(set, step);
}

/* The step adds one to the length of a path. */
static inline bool sample_set_is_edge(const SampleSet *set, uint32_t step)
{
    return transfer_is_edge(&set->transfers[step]) && !sample_set_ends_path(set, step);
}
