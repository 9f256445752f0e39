/*
 * What the daemon has sampled and spent since it started.
 *
 * The sources hold the time that sampling takes from the targets. But each sample also costs the
 * daemon time, to decode and store it, and that is held here: each flush allows the daemon a part
 * of the budget, and the rate scale, by which the sources multiply their budget, moves up or down
 * by what was saved or overspent. It is an integral controller, so it rests only where the two
 * agree.
 */
#pragma once

#include <stdint.h>

#include "base/counter.h"

typedef struct {
    uint64_t counters[COUNTER_COUNT];
    double recent_cpu_ns, recent_overhead_ns; /* exponentially decaying sums */
    double rate_scale;                        /* at most 1 */
    int64_t own_cpu_ns;                       /* at the last flush */
} Accounting;

/* The daemon's CPU time, with that of its workers and exports, whether they have ended or not. */
int64_t accounting_own_cpu_ns(void);

/* Adds the counters of a flush that covered `wall_ns`. */
void accounting_add(Accounting *accounting, const uint64_t *counters, int64_t wall_ns,
                    double budget, int64_t own_cpu_ns);
