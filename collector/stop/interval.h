/* Holds the overhead: how much of its own CPU time a thread runs between two samples. */
#pragma once

#include <stdint.h>

typedef struct {
    double share;
    double mean_cost_ns;
    double debt_ns; /* cost that the intervals so far have not paid for */
} Pace;

Pace pace_new(double share);
double pace_mean_interval(const Pace *pace);
/* Accounts for one stop, and returns the mean interval that is to follow it. */
double pace_charge(Pace *pace, int64_t cost_ns);
/* Within half of `mean` either way, so that samples cannot lock on to a loop. */
int64_t pace_jitter(double mean);
