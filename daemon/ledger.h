/*
 * What the daemon has found and spent since it started. A sample costs it CPU time beyond what the
 * target pays, so it takes fewer when that is too much.
 */
#pragma once

#include "recorder/harvest.h"

typedef struct {
    int64_t started_ns;
    uint64_t counters[COUNTER_COUNT];
    double recent_cpu_ns, recent_overhead_ns; /* sums in which the past fades */
    double appetite;                          /* the part of the budget to use */
    int64_t own_ns;                           /* at the last flush */
} Ledger;

/* With that of workers and exports, ended or not. It is the `own_ns` of the others. */
int64_t own_cpu_ns(void);

Ledger ledger_start(int64_t own_ns);
void ledger_add(Ledger *ledger, const Harvest *harvest, double budget, int64_t own_ns);
