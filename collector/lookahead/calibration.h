/*
 * Measures on our own threads what a timer costs beyond the BPF program, which cannot see it. The
 * cost differs tenfold between bare metal and a virtual machine. Each takes a few milliseconds.
 */
#pragma once

#include "collector/lookahead/controller.h"
#include "collector/perf/kernel.h"

bool calibrate_tick(double *tick_ns, GError **error);
bool calibrate_switch(struct perf_event_attr clock, double *switch_ns, GError **error);

/* A timer that is due before the kernel's own tick makes a switch set the hardware's alarm, which
 * is most of the cost in a virtual machine. */
typedef struct {
    double near_ns, far_ns;
} ClockSwitch;

bool calibrate_clock_switch(ClockSwitch *costs, GError **error);
TimerCosts clock_costs(ClockSwitch measured, double tick_ns, double period_ns);
