#include "collector/lookahead/calibration.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/compare.h"
#include "base/error.h"
#include "base/fd.h"

enum {
    TICKS_AT_A_TIME = 4,
    TICK_DELAY_NS = 500000, /* as in a burst: a tick that comes sooner is cheaper */
    OUTLIER_RATIO = 2,
};

#define LONGEST_PAUSE_NS (10 * NS_PER_SECOND)

static int compare(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/*
 * A median would miss that some ticks are slow. But another task's turn must not count as a tick,
 * so none counts for much more than the lower quartile.
 */
static double clipped_mean(const int64_t *ticks, size_t count)
{
    int64_t sorted[CALIBRATION_TICKS], sum = 0;
    memcpy(sorted, ticks, sizeof sorted);
    qsort(sorted, count, sizeof *sorted, compare);
    for (size_t i = 0; i < count; i++)
        sum += MIN(sorted[i], OUTLIER_RATIO * sorted[count / 4]);
    return (double)sum / (double)count;
}

/*
 * The longest turn of a loop that waits for a timer. The turn's system call stands in for the
 * filter. A perf event on this thread would do too, but it would slow the host's context switches.
 */
static int64_t time_tick(int timer)
{
    if (timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = TICK_DELAY_NS}, NULL))
        return 0;
    int64_t longest = 0, before = clock_now();
    for (bool is_waiting = true; is_waiting;) {
        uint64_t expiries;
        is_waiting = read(timer, &expiries, sizeof expiries) < 0 && errno == EAGAIN;
        int64_t now = clock_now();
        longest = MAX(longest, now - before);
        before = now;
    }
    return longest;
}

void calibration_add(Calibration *calibration, int64_t tick_ns, int64_t now_ns)
{
    if (calibration->count == 0)
        calibration->first_ns = now_ns;
    calibration->latest[calibration->count++ % CALIBRATION_TICKS] = tick_ns;
    calibration->tick_ns =
        clipped_mean(calibration->latest, MIN(calibration->count, CALIBRATION_TICKS));
    /* The first ones follow quickly, so that a bad start does not spoil a short recording. */
    calibration->due_ns = now_ns + MIN((now_ns - calibration->first_ns) / 2, LONGEST_PAUSE_NS);
}

bool calibration_update(Calibration *calibration, GError **error)
{
    if (clock_now() < calibration->due_ns)
        return true;
    AUTO_FD int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    for (int i = 0; i < TICKS_AT_A_TIME; i++) {
        int64_t tick_ns = timer < 0 ? 0 : time_tick(timer);
        if (!tick_ns)
            return fail_errno(error, errno, "cannot measure what a timer's tick costs");
        calibration_add(calibration, tick_ns, clock_now());
    }
    return true;
}
