/*
 * What the daemon has sampled and spent since it started.
 *
 * The sources hold the time that sampling takes from the targets. But each sample also costs the
 * daemon time, to decode and store it, and that is held here. Each flush allows the daemon a part
 * of the budget. What it spends beyond that is a debt, and a reserve covers the first of it, since
 * a new program is dear to learn. Past the reserve, the rate scale, by which the sources multiply
 * their budget, falls as the debt grows. So it rests only where spending and allowance agree.
 *
 * Exports have a limit of their own (export_queue.h), and never slow sampling down.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/counter.h"

typedef struct {
    uint64_t counters[COUNTER_COUNT];
    double recent[COUNTER_COUNT]; /* the same, decaying with the targets' CPU time */
    double debt_ns;
    double rate_scale;   /* at most 1 */
    int64_t sampling_ns; /* at the last flush */
} Accounting;

/*
 * The daemon's CPU time, with that of its workers and exports, whether they have ended or not. The
 * child `left_out` does not count, unless that is 0.
 */
int64_t accounting_own_cpu_ns(pid_t left_out);

/* Adds a flush that covered `wall_ns`. `sampling_ns` is all the daemon's CPU time but exports'. */
void accounting_add(Accounting *accounting, const uint64_t *counters, int64_t wall_ns,
                    double budget, int64_t sampling_ns);

/* That counter's share of the targets' CPU time, in about their last minute. */
double accounting_recent_share(const Accounting *accounting, Counter counter);
