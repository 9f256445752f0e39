#include "collector/lookahead/cpu_timers.h"

#include <math.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"

enum {
    MOST_TIMERS = 1024, /* each is a descriptor, and takes time to replace */
    BURST_ON_ANY_MACHINE = 8,
    BURST_SPACING_NS = 400000,
    /* A short recording must still have many bursts, so they grow with its age. */
    LEAST_BURSTS_SO_FAR = 16,
    CPUS_STARTED_TOGETHER = 8, /* more would take longer than the spacing */
    CHANGE_SPACING = 2000,     /* changes are this many times their own CPU time apart */
    LEAST_CHECK_GAP_NS = 1000000000,
};

#define PERIOD_TOLERANCE 0.08

struct CpuTimers {
    const Sampler *sampler;
    HardwareCounter *counter;
    GArray *fds; /* for each CPU in turn: its timers, and then any counter */
    Pace pace;
    int burst;
    uint64_t counter_period;
    int64_t created_ns, started_ns, may_change_ns, checked_ns;
    CpuState *checked; /* at that last time */
    bool has_silent_cpu;
};

static struct perf_event_attr timer_event(uint64_t period_ns)
{
    /* Ticks in the kernel give no sample, but they measure the targets' CPU time. */
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period_ns,
    };
}

static GArray *descriptors_new(void)
{
    GArray *fds = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(fds, (GDestroyNotify)fd_clear);
    return fds;
}

CpuTimers *cpu_timers_new(const Sampler *sampler, HardwareCounter *counter)
{
    CpuTimers timers = {sampler, counter, descriptors_new(), .created_ns = clock_now(),
                        .checked = g_new0(CpuState, sampler->cpu_count)};
    return g_memdup2(&timers, sizeof timers);
}

void cpu_timers_free(CpuTimers *timers)
{
    if (!timers)
        return;
    g_array_unref(timers->fds);
    g_free(timers->checked);
    g_free(timers);
}

/* It is disabled until it has the program, and so the filter. No event has a ring for records. */
static bool open_event(GArray *fds, struct perf_event_attr event, int cpu, int program_fd,
                       GError **error)
{
    event.disabled = 1;
    int fd = perf_open(event, -1, cpu, -1);
    if (fd < 0)
        return perf_fail(error, errno);
    g_array_append_val(fds, fd);
    return ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) == 0 ||
           fail_errno(error, errno, "cannot attach the BPF program to a perf event");
}

static bool open_events(const CpuTimers *timers, GArray *fds, double period_ns, int burst,
                        GError **error)
{
    const Sampler *sampler = timers->sampler;
    struct perf_event_attr timer = timer_event(timer_period((uint64_t)period_ns, burst));
    int timer_program = timers->counter ? sampler->count_time_fd : sampler->program_fd;
    g_autoptr(GArray) online = kernel_online_cpus();
    for (guint i = 0; i < online->len; i++) {
        int cpu = g_array_index(online, int, i);
        for (int turn = 0; turn < burst; turn++)
            if (!open_event(fds, timer, cpu, timer_program, error))
                return false;
        if (timers->counter &&
            !open_event(fds, timers->counter->event, cpu, sampler->program_fd, error))
            return false;
    }
    return online->len > 0 || fail(error, "cannot read /sys/devices/system/cpu/online");
}

/* A few CPUs at a time go over from their old events to the new. */
static void replace_events(CpuTimers *timers, GArray *fds, int burst)
{
    g_autoptr(GArray) old = timers->fds;
    guint extra = timers->counter != NULL, each = burst + extra, old_each = timers->burst + extra;
    timers->started_ns = clock_now();
    for (guint first = 0; first * each < fds->len; first += CPUS_STARTED_TOGETHER) {
        guint end = MIN(first + CPUS_STARTED_TOGETHER, fds->len / each);
        for (guint i = first * old_each; i < MIN(end * old_each, old->len); i++)
            fd_clear(&g_array_index(old, int, i));
        for (guint turn = 0; turn < each; turn++) {
            if (turn > 0)
                g_usleep(BURST_SPACING_NS / NS_PER_US);
            for (guint cpu = first; cpu < end; cpu++)
                ioctl(g_array_index(fds, int, cpu *each + turn), PERF_EVENT_IOC_ENABLE, 0);
        }
    }
    timers->fds = fds;
    timers->burst = burst;
}

static int burst_for(const CpuTimers *timers, Pace pace)
{
    double age_ns = (double)(clock_now() - timers->created_ns);
    int room = MAX(MOST_TIMERS / timers->sampler->cpu_count, BURST_ON_ANY_MACHINE), burst = 1;
    while (!timers->counter && 2 * burst <= MIN(pace.longest_burst, room) &&
           pace.period_ns > 2.0 * BURST_SPACING_NS &&
           2 * burst * pace.period_ns * LEAST_BURSTS_SO_FAR < age_ns)
        burst *= 2;
    return burst;
}

/* A timer ticks on an idle CPU too. The kernel drops it when its CPU goes, as at a suspend. */
static void check_cpus(CpuTimers *timers, const CpuState *cpus)
{
    double wait_ns = MAX(LEAST_CHECK_GAP_NS, 3 * timers->burst * timers->pace.period_ns);
    if ((double)(clock_now() - timers->checked_ns) < wait_ns)
        return;
    g_autoptr(GArray) online = kernel_online_cpus();
    double events = 0, busy_ns = 0;
    for (guint i = 0; i < online->len; i++) {
        int cpu = g_array_index(online, int, i) % timers->sampler->cpu_count;
        timers->has_silent_cpu |= cpus[cpu].ticks == timers->checked[cpu].ticks;
        events += (double)(cpus[cpu].events - timers->checked[cpu].events);
        busy_ns += (double)(cpus[cpu].busy_ns - timers->checked[cpu].busy_ns);
        timers->checked[cpu] = cpus[cpu];
    }
    timers->checked_ns = clock_now();
    if (timers->counter)
        hardware_counter_aim(timers->counter, timers->pace.period_ns, events, busy_ns);
}

static bool wants_change(const CpuTimers *timers, double period_ns)
{
    return timers->has_silent_cpu ||
           (clock_now() >= timers->may_change_ns &&
            (fabs(period_ns / timers->pace.period_ns - 1) > PERIOD_TOLERANCE ||
             burst_for(timers, timers->pace) != timers->burst ||
             (timers->counter && timers->counter->event.sample_period != timers->counter_period)));
}

bool cpu_timers_aim(CpuTimers *timers, Pace pace, const CpuState *cpus, GError **error)
{
    if (pace.period_ns == 0) {
        g_array_set_size(timers->fds, 0);
        timers->pace.period_ns = 0;
        return true;
    }
    if (timers->pace.period_ns > 0) {
        check_cpus(timers, cpus);
        if (!wants_change(timers, pace.period_ns))
            return true;
    }
    int64_t before_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    /* No round number, so that it cannot keep in step with a program that follows the clock. */
    pace.period_ns *= g_random_double_range(0.99, 1.01);
    int burst = burst_for(timers, pace);
    if (timers->counter) {
        hardware_counter_aim(timers->counter, pace.period_ns, 0, 0);
        timers->counter_period = timers->counter->event.sample_period;
    }
    g_autoptr(GArray) fds = descriptors_new();
    timers->has_silent_cpu = false;
    bool is_open = open_events(timers, fds, pace.period_ns, burst, error);
    if (is_open) {
        replace_events(timers, g_steal_pointer(&fds), burst);
        timers->pace = pace;
    }
    timers->checked_ns = clock_now();
    timers->may_change_ns =
        clock_now() + CHANGE_SPACING * (clock_read(CLOCK_THREAD_CPUTIME_ID) - before_ns);
    return is_open;
}

double cpu_timers_period_ns(const CpuTimers *timers)
{
    return timers->pace.period_ns;
}

int64_t cpu_timers_burst_end(const CpuTimers *timers, int64_t after_ns)
{
    if (timers->pace.period_ns == 0)
        return after_ns;
    int64_t cycle_ns = (int64_t)timer_period((uint64_t)timers->pace.period_ns, timers->burst);
    int64_t first_ns = timers->started_ns + (int64_t)timers->burst * BURST_SPACING_NS * 3 / 2;
    return first_ns + ((after_ns - first_ns) / cycle_ns + 1) * cycle_ns;
}
