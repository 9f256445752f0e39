/*
 * Chooses how often the timers tick, and how many of its ticks each account admits.
 *
 * Each account has an overhead controller, but all share the timers. Their rate is the mean of what
 * the accounts can afford, by CPU time. A server whose ticks mostly fall in the kernel, or whose
 * samples end early, can afford many. But every task on the machine pays for the ticks that
 * interrupt it, and that sets two limits. No task pays more than two thirds of the budget. And
 * the timers tick faster than samples of full length need only while all other tasks together pay
 * less than four times what the targets may.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "collector/lookahead/control.h"

typedef struct Rates Rates;

typedef struct {
    double period_ns; /* on average; 0 for no ticks */
    int longest_burst;
} Pace;

/* `tick_ns` is what a tick costs without a sample. */
Rates *rates_new(volatile Account *accounts, double overhead, double tick_ns);
void rates_free(Rates *rates);
void rates_set_tick(Rates *rates, double tick_ns);

/*
 * Charges what has happened since the last call, and adds it to `counters`. `other_ticks` is the
 * total of all CPUs. From now on the accounts may spend `rate_scale` times the overhead.
 */
void rates_charge(Rates *rates, uint64_t other_ticks, double rate_scale, uint64_t *counters);

Pace rates_wanted_pace(const Rates *rates);
/* Takes the period that the timers really have. */
void rates_admit(Rates *rates, double period_ns);
