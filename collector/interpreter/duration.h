/*
 * How long a processor takes to run what a look-ahead saw. Samples fall in proportion to time, so
 * dividing by this brings their weights closer to counts. Branches that are hard to predict matter
 * most, and a small predictor, which learns from all the traces, finds them.
 */
#pragma once

#include <stdint.h>

#include "collector/interpreter/trace.h"

enum {
    PREDICTOR_TABLES = 3,
    PREDICTOR_BITS = 14,
    START_BITS = 12,
};

/* What earlier traces have taught. It starts as all zeros. */
typedef struct {
    uint16_t next_jump[PREDICTOR_TABLES][1 << PREDICTOR_BITS];
    double usual_steps, usual_ns;      /* of those that reached their budget */
    float shortfalls[1 << START_BITS]; /* the share of that which they miss, by where they began */
} DurationModel;

/*
 * What to divide the trace's CPU time by. How it ended plays no part, or a branch that leads to an
 * early end would weigh more than its other side. Where it began does.
 */
double duration_estimate_ns(DurationModel *model, const Trace *trace);
