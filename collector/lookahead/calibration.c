#include "collector/lookahead/calibration.h"

#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/compare.h"
#include "collector/lookahead/timer.h"

#define THIS_THREAD ((AttachPoint){ATTACH_TREE, 0, -1})

enum {
    TICK_PERIOD_NS = 400000,
    TICKS = 25,
    LONGEST_CREDIBLE_TICK_NS = 100000,
    SWITCH_ROUNDS = 41,
    NEAR_PERIOD_NS = 200000,
};

static int compare(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static double median(int64_t *values, size_t count)
{
    qsort(values, count, sizeof *values, compare);
    size_t middle = count / 2;
    return (double)values[middle];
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
    Timer timer;
    if (!timer_open(&timer, THIS_THREAD, timer_clock(TICK_PERIOD_NS), error))
        return false;
    timer_run(&timer, true);
    int64_t gaps[TICKS];
    for (int i = 0; i < TICKS; i++)
        gaps[i] = longest_gap();
    timer_close(&timer);
    *tick_ns = median(gaps, TICKS);
    return true;
}

/* Two threads on one CPU wake each other in turn, first without a timer and then with one. */
typedef struct {
    sem_t ping, pong;
    struct perf_event_attr clock;
    double switch_ns;
    GError **error;
    bool is_measured;
} PingPong;

static void *answer(void *data)
{
    PingPong *test = data;
    for (int round = 0; round < 2 * SWITCH_ROUNDS; round++) {
        sem_wait(&test->ping);
        sem_post(&test->pong);
    }
    return NULL;
}

static double round_trip_ns(PingPong *test)
{
    int64_t times[SWITCH_ROUNDS];
    for (int round = 0; round < SWITCH_ROUNDS; round++) {
        int64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
        sem_post(&test->ping);
        sem_wait(&test->pong);
        times[round] = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
    }
    return median(times, SWITCH_ROUNDS);
}

/* On a thread of its own, because it binds itself and its partner to one CPU. */
static void *measure_switch(void *data)
{
    PingPong *test = data;
    kernel_bind_to_cpu(sched_getcpu());

    GThread *partner = g_thread_new("calibration", answer, test);
    double without = round_trip_ns(test);
    Timer timer;
    test->is_measured = timer_open(&timer, THIS_THREAD, test->clock, test->error);
    timer_run(&timer, true);
    double with = round_trip_ns(test);
    test->switch_ns = MAX(with - without, 0);
    timer_close(&timer);
    g_thread_join(partner);
    return NULL;
}

bool calibrate_switch(struct perf_event_attr clock, double *switch_ns, GError **error)
{
    PingPong test = {.clock = clock, .error = error};
    sem_init(&test.ping, 0, 0);
    sem_init(&test.pong, 0, 0);
    g_thread_join(g_thread_new("calibration", measure_switch, &test));
    *switch_ns = test.switch_ns;
    return test.is_measured;
}

bool calibrate_clock_switch(ClockSwitch *costs, GError **error)
{
    return calibrate_switch(timer_clock(NEAR_PERIOD_NS), &costs->near_ns, error) &&
           calibrate_switch(timer_clock(1000 * NS_PER_SECOND), &costs->far_ns, error);
}

/* Mixes the two costs by the chance that the timer is due before the kernel's next tick. */
TimerCosts clock_costs(ClockSwitch measured, double tick_ns, double period_ns)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    double ratio = period_ns / (double)clock_from_timespec(tick);
    double near_share = ratio < 1 ? 1 - ratio / 2 : 1 / ratio / 2;
    double far_ns = MIN(measured.far_ns, measured.near_ns);
    return (TimerCosts){tick_ns, near_share * measured.near_ns + (1 - near_share) * far_ns, far_ns};
}
