/* The samples that a sampler would have taken of complete runs, which are fed in pieces. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/batch.h"

typedef enum {
    SAMPLING_EDGES,    /* Pang and Sun's setting: a sample is `depth` edges in a row */
    SAMPLING_BRANCHES, /* the hardware's: `depth` taken branches, calls and returns included */
} SamplingUnit;

typedef struct {
    SamplingUnit unit;
    uint32_t depth; /* at least 1 */
    double period;  /* the mean number of units from one sample to the next, at least 1 */
    uint32_t seed;
} Sampling;

static inline bool sampling_counts(SamplingUnit unit, const Transfer *transfer)
{
    return unit == SAMPLING_EDGES ? transfer_is_edge(transfer)
                                  : transfer->kind != TRANSFER_NOT_TAKEN;
}

typedef struct Simulator Simulator;

/* The transfers must outlive the simulator. */
Simulator *simulator_new(const Transfer *transfers, size_t transfer_count,
                         const Sampling *sampling);
void simulator_free(Simulator *simulator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Simulator, simulator_free)

/* An ExactRunVisitor, whose context is the simulator. Threads may take turns. */
void simulator_add(uint32_t thread, const uint32_t *steps, size_t step_count, void *context);

/*
 * The samples completed since the last call. Each holds every transfer from its first unit to its
 * last, and weighs period / depth. The batch has all the transfers at their old indices, so some
 * have a tally of 0. It has no modules or locations.
 */
Batch *simulator_take(Simulator *simulator);
