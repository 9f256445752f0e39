#include "collector/perf/probe.h"

#include <pthread.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/fd.h"
#include "collector/perf/ring.h"

enum {
    RING_PAGES = 16,
    PROBE_PERIOD = 50021,
    SPINS = 2000000,
    ROUNDS = 3,
    MIN_SAMPLE_NS = 3000,
    MAX_SAMPLE_NS = 100000,
    COPIED_EVENTS = 48,
    TRIAL_THREADS = 8,
    MIN_COPY_NS = 1000,
    MAX_COPY_NS = 20000,
    MIN_PERIOD = 5000, /* far above the least that BRS and Haswell accept */
    MAX_PERIOD = 1 << 30,
};

#define PERIOD_TOLERANCE 1.2

static void count_samples(Ring *ring, RecordLayout layout, Probe *probe)
{
    for (const void *record; (record = ring_next(ring));) {
        PerfEvent event;
        record_parse(&layout, record, &event);
        bool has_branch = false;
        for (size_t i = 0; event.kind == EVENT_STACK && i < event.stack.count; i++)
            has_branch |= event.stack.entries[i].from && event.stack.entries[i].to;
        probe->samples += event.kind == EVENT_STACK;
        probe->stacks += has_branch;
    }
}

static int64_t spin_ns(void)
{
    int64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < SPINS; i++)
        __asm__ volatile("");
    return clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
}

bool probe_event(struct perf_event_attr attributes, Probe *probe, GError **error)
{
    attributes.sample_period = PROBE_PERIOD;
    attributes.disabled = 1;
    AUTO_FD int fd = perf_open(attributes, 0, -1, -1);
    if (fd < 0)
        return perf_fail(error, errno);
    g_autoptr(Ring) ring = ring_map(fd, RING_PAGES, 0, error);
    if (!ring)
        return false;
    *probe = (Probe){0};
    int64_t without = INT64_MAX, with = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t plain = spin_ns();
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
        int64_t sampled = spin_ns();
        ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
        count_samples(ring, record_layout(&attributes), probe);
        without = MIN(without, plain);
        with = MIN(with, sampled);
    }
    double each_ns = (double)(with - without) * ROUNDS / (double)MAX(probe->samples, 1);
    probe->sample_ns = CLAMP(each_ns, MIN_SAMPLE_NS, MAX_SAMPLE_NS);
    return true;
}

static void *do_nothing(void *nothing)
{
    return nothing;
}

/* By the process's clock, since the parent pays for the copies and the child for freeing them. */
static double thread_start_ns(void)
{
    int64_t least = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start = clock_read(CLOCK_PROCESS_CPUTIME_ID);
        pthread_t thread;
        for (int i = 0; i < TRIAL_THREADS && pthread_create(&thread, NULL, do_nothing, NULL) == 0;
             i++)
            pthread_join(thread, NULL);
        int64_t taken = clock_read(CLOCK_PROCESS_CPUTIME_ID) - start;
        least = MIN(least, taken);
    }
    return (double)least / TRIAL_THREADS;
}

double probe_copy_ns(struct perf_event_attr attributes, int cpu)
{
    attributes.disabled = attributes.inherit = 1;
    double without = thread_start_ns();
    int fds[COPIED_EVENTS], count = 0;
    while (count < COPIED_EVENTS && (fds[count] = perf_open(attributes, 0, cpu, -1)) >= 0)
        count++;
    double each_ns = (thread_start_ns() - without) / MAX(count, 1);
    while (count > 0)
        fd_clear(&fds[--count]);
    return CLAMP(each_ns, MIN_COPY_NS, MAX_COPY_NS);
}

static bool is_prime(uint64_t odd)
{
    for (uint64_t divisor = 3; divisor * divisor <= odd; divisor += 2)
        if (odd % divisor == 0)
            return false;
    return true;
}

static uint64_t choose_period(double events)
{
    uint64_t period =
        (uint64_t)(CLAMP(events, MIN_PERIOD, MAX_PERIOD) * g_random_double_range(1, 1.02)) | 1;
    while (!is_prime(period))
        period += 2;
    return period;
}

uint64_t revise_period(uint64_t period, double events)
{
    uint64_t wanted = choose_period(events);
    double ratio = (double)period / (double)wanted;
    return ratio > 1 / PERIOD_TOLERANCE && ratio < PERIOD_TOLERANCE ? period : wanted;
}
