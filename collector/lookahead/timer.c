#include "collector/lookahead/timer.h"

#include <sys/ioctl.h>

#include "base/error.h"
#include "base/fd.h"
#include "collector/lookahead/control.h"

#define LEAST_EARLY_PART (1.0 / 16) /* bounds the rate of the ticks that are ignored */

struct perf_event_attr timer_clock(uint64_t period_ns)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period_ns,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
}

bool timer_open(Timer *timer, AttachPoint point, struct perf_event_attr clock, GError **error)
{
    clock.disabled = 1;
    struct perf_event_attr switches = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
        .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    timer->early_fd = -1;
    timer->clock_fd = attach_point_open(clock, point, -1, error);
    timer->switches_fd =
        timer->clock_fd < 0 ? -1 : attach_point_open(switches, point, timer->clock_fd, error);
    if (timer->switches_fd >= 0)
        return true;
    fd_clear(&timer->clock_fd);
    return false;
}

void timer_close(Timer *timer)
{
    fd_clear(&timer->clock_fd);
    fd_clear(&timer->switches_fd);
    fd_clear(&timer->early_fd);
}

bool timer_attach(const Timer *timer, int bpf_program_fd, GError **error)
{
    return ioctl(timer->clock_fd, PERF_EVENT_IOC_SET_BPF, bpf_program_fd) == 0 ||
           fail_errno(error, errno, "cannot attach the BPF program to a perf event");
}

bool timer_add_early_tick(Timer *timer, pid_t thread, uint64_t period, int bpf_program_fd)
{
    double first_ns = (double)period * MAX(g_random_double(), LEAST_EARLY_PART);
    struct perf_event_attr early =
        timer_clock(early_period((uint64_t)first_ns, account_of_period(period, true)));
    early.disabled = 1;
    early.exclude_kernel = 0; /* or its first tick in user code would always count */
    timer->early_fd = perf_open(early, thread, -1, -1);
    return timer->early_fd < 0
               ? errno == ESRCH
               : ioctl(timer->early_fd, PERF_EVENT_IOC_SET_BPF, bpf_program_fd) == 0;
}

void timer_run(const Timer *timer, bool is_running)
{
    unsigned long request = is_running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
    if (timer->early_fd >= 0)
        ioctl(timer->early_fd, request, 0);
    ioctl(timer->clock_fd, request, 0);
}

void timer_read(const Timer *timer, uint64_t *cpu_ns, uint64_t *switches)
{
    struct {
        uint64_t count, running_ns;
    } totals;
    if (read(timer->switches_fd, &totals, sizeof totals) != sizeof totals)
        return;
    *cpu_ns += totals.running_ns;
    *switches += totals.count;
}

uint64_t timer_count(const Timer *timer)
{
    uint64_t count = 0;
    return read(timer->clock_fd, &count, sizeof count) == sizeof count ? count : 0;
}

void timer_change_period(const Timer *timer, uint64_t period)
{
    ioctl(timer->clock_fd, PERF_EVENT_IOC_PERIOD, &period);
}
