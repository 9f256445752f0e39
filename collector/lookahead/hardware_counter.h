/* A hardware counter in place of the timer, for a user who names an event. */
#pragma once

#include "collector/interpreter/trace.h"
#include "collector/perf/kernel.h"

typedef struct {
    struct perf_event_attr event;
    bool counts_branches;
    double tick_ns; /* one interrupt */
    double events_per_ns;
    double usual_jumps; /* in a look-ahead that uses its whole budget */
} HardwareCounter;

/* `name` is as for pmu_encode(). It fails unless the counter really interrupts. */
bool hardware_counter_find(const char *name, HardwareCounter *counter, GError **error);

/* Sets the period so that a busy CPU, at the rate just seen, is interrupted every `gap_ns`. */
void hardware_counter_aim(HardwareCounter *counter, double gap_ns, double events, double cpu_ns);

/* For a counter of branches: how many executions of itself the trace stands for. */
double hardware_counter_executions(HardwareCounter *counter, const Trace *trace);
