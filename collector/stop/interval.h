/* Controls the overhead, by setting how much of its own CPU time a thread runs between stops. */
#pragma once

#include <stdint.h>

typedef struct {
    double share;
    double mean_cost_ns;
    double debt_ns; /* cost that the intervals so far have not paid for */
} StopInterval;

StopInterval stop_interval_new(double share);
double stop_interval_mean(const StopInterval *interval);
/* Accounts for one stop, and returns the mean interval that is to follow it. */
double stop_interval_charge(StopInterval *interval, int64_t cost_ns);
/* Within half of `mean` either way, so that samples cannot lock on to a loop. */
int64_t stop_interval_jitter(double mean);
