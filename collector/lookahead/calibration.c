#include "collector/lookahead/calibration.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/compare.h"
#include "base/fd.h"
#include "collector/lookahead/cpu_timers.h"

enum {
    TICK_PERIOD_NS = 400000,
    TICKS = 25,
    LONGEST_CREDIBLE_TICK_NS = 100000,
};

static int compare(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* The longest hole in a period of spinning on the clock, leaving out spells off the CPU. */
static int64_t longest_gap(void)
{
    int64_t longest = 0, before = clock_now();
    for (int64_t spun = 0; spun < TICK_PERIOD_NS;) {
        int64_t now = clock_now(), gap = now - before;
        before = now;
        if (gap < LONGEST_CREDIBLE_TICK_NS) {
            spun += gap;
            longest = MAX(longest, gap);
        }
    }
    return longest;
}

bool calibrate_tick(double *tick_ns, GError **error)
{
    struct perf_event_attr event = timer_event(TICK_PERIOD_NS);
    event.exclude_kernel = 1;
    AUTO_FD int timer = perf_open(event, 0, -1, -1);
    if (timer < 0)
        return perf_fail(error, errno);
    int64_t gaps[TICKS];
    for (int i = 0; i < TICKS; i++)
        gaps[i] = longest_gap();
    qsort(gaps, TICKS, sizeof *gaps, compare);
    int64_t median = gaps[TICKS / 2];
    *tick_ns = (double)median;
    return true;
}
