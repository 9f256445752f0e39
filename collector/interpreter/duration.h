/*
 * Estimates how long the processor takes to run a trace, in order to turn time into counts.
 *
 * A timer samples code in proportion to the time that it takes, but compilers want to know how
 * often it ran. A sample that stands for T of CPU time, and whose trace takes d to run, stands for
 * T / d executions of that trace. The estimate of d adds up the trace's micro-ops, taken branches,
 * lines of memory and divisions. Mispredicted branches matter most, and a small branch predictor,
 * which learns from all the traces, finds them.
 *
 * A trace that ends early needs care. Its small d would give it a large weight, and so a branch
 * that leads to an early end would seem likelier than its other side. So each trace is padded to
 * the length of a usual one. That in turn gives too little weight to code in which all traces are
 * short. So the weight is raised again by the mean shortfall of earlier traces that began at the
 * same place, which cannot depend on the way that this one went.
 */
#pragma once

#include <stdint.h>

#include "collector/interpreter/trace.h"

enum {
    DURATION_PREDICTORS = 3,
    DURATION_PREDICTOR_BITS = 14,
    DURATION_START_BITS = 12,
};

/* What earlier traces have taught. It starts as all zeros. */
typedef struct {
    uint16_t next_jump[DURATION_PREDICTORS]
                      [1 << DURATION_PREDICTOR_BITS]; /* by a hash of history */
    double usual_steps, usual_ns; /* moving averages over the traces that used their whole budget */
    /* By a hash of where they began: the mean share of usual_steps by which traces fell short. */
    float shortfalls[1 << DURATION_START_BITS];
} DurationModel;

/* Returns what to divide the trace's CPU time by, and learns from the trace. */
double duration_estimate_ns(DurationModel *model, const Trace *trace);
