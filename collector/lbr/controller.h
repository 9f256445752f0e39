/*
 * Holds a counter-driven source to its share of the program's CPU time. It sets the period from the
 * program's own rate of events. New threads, and those that inherited an older period, may still
 * cost too much, and then it pauses the counters until the program's CPU time has repaid that.
 */
#pragma once

#include "collector/perf/event_set.h"

typedef struct {
    double overhead, sample_ns;
    double events_per_ns;
    double debt_ns;
    double change_ns; /* what it last cost to stop or start the events; the caller sets it */
    bool is_paused;
    double recent_cpu_ns, recent_sampled_ns;
    uint64_t period;
} LbrController;

LbrController lbr_controller_start(double overhead, double sample_ns);

/* Takes what happened since the last call, and its cost. Returns the state for the events. */
EventState lbr_controller_update(LbrController *controller, EventTotals since, double cost_ns);

/* Of recent CPU time. Pauses and other users of the PMU lower it. */
double lbr_controller_sampled_share(const LbrController *controller);
