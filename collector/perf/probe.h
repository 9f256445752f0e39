/*
 * Tries a hardware event on our own thread for a few milliseconds. Virtual machines offer counters
 * that never interrupt and stacks that stay empty, so opening one proves little.
 */
#pragma once

#include "collector/perf/kernel.h"

typedef struct {
    uint64_t samples;
    uint64_t stacks;  /* samples with a branch in them */
    double sample_ns; /* what one takes from the program */
} Probe;

/* It sets the period itself. */
bool probe_event(struct perf_event_attr attributes, Probe *probe, GError **error);

/* What each inherited event of that kind, bound to that CPU, adds to the cost of a new thread. */
double probe_copy_ns(struct perf_event_attr attributes, int cpu);

/*
 * A prime near `events`, so that it cannot keep in step with a loop; or `period`, if that is near
 * enough. Setting a period restarts the count of every thread on every CPU, so if it were set
 * often, those that run little would never reach a sample.
 */
uint64_t revise_period(uint64_t period, double events);

/* What to assume of a program until it has been measured. */
#define USUAL_EVENTS_PER_NS 0.3
