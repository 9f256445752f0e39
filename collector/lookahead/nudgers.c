#include "collector/lookahead/nudgers.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/hw_breakpoint.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/fd.h"
#include "collector/perf/kernel.h"
#include "collector/process/time_slice.h"

enum {
    SHORTEST_SLICE_NS = 100000,
    BREAKPOINT_LIFE_NS = 50000000,
};

typedef struct {
    Nudgers *all;
    uint32_t cpu;
    GThread *thread;
} Nudger;

typedef struct {
    atomic_int fd;
    _Atomic int64_t expires_ns;
} Breakpoint;

struct Nudgers {
    const Program *program;
    int stop_fd;
    Nudger *each;
    uint32_t cpu_count;
    Breakpoint breakpoints[DEFERRALS]; /* so a thread has one at most, whichever CPU it is on */
};

static void replace(Breakpoint *breakpoint, int fd)
{
    fd = atomic_exchange(&breakpoint->fd, fd);
    fd_clear(&fd);
}

Nudgers *nudgers_new(const Program *program)
{
    Nudgers *nudgers = g_new0(Nudgers, 1);
    nudgers->program = program;
    int cpus = libbpf_num_possible_cpus();
    nudgers->cpu_count = MAX(cpus, 0);
    nudgers->each = g_new0(Nudger, nudgers->cpu_count);
    nudgers->stop_fd = eventfd(0, EFD_CLOEXEC);
    for (int i = 0; i < DEFERRALS; i++)
        nudgers->breakpoints[i].fd = -1;
    return nudgers;
}

void nudgers_free(Nudgers *nudgers)
{
    if (!nudgers)
        return;
    eventfd_write(nudgers->stop_fd, 1);
    for (uint32_t cpu = 0; cpu < nudgers->cpu_count; cpu++)
        if (nudgers->each[cpu].thread)
            g_thread_join(nudgers->each[cpu].thread);
    for (int i = 0; i < DEFERRALS; i++)
        replace(&nudgers->breakpoints[i], -1);
    fd_clear(&nudgers->stop_fd);
    g_free(nudgers->each);
    g_free(nudgers);
}

static bool take_post(uint32_t cpu)
{
    return kernel_bind_to_cpu((int)cpu) && time_slice_set(SHORTEST_SLICE_NS);
}

static int set_breakpoint(void *context, void *data, size_t size G_GNUC_UNUSED)
{
    Nudgers *nudgers = context;
    const Nudge *nudge = data;
    struct perf_event_attr event = {
        .type = PERF_TYPE_BREAKPOINT,
        .bp_type = HW_BREAKPOINT_X,
        .bp_addr = nudge->address,
        .bp_len = sizeof(long),
        .sample_period = BREAKPOINT_PERIOD,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    Breakpoint *breakpoint = &nudgers->breakpoints[nudge->deferral % DEFERRALS];
    replace(breakpoint, -1);
    int fd = perf_open(event, (pid_t)nudge->tid, -1, -1);
    if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd(nudgers->program)) == 0 &&
        ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) == 0)
        program_confirm(nudgers->program, nudge);
    breakpoint->expires_ns = clock_now() + BREAKPOINT_LIFE_NS;
    replace(breakpoint, fd);
    return 0;
}

static void answer_rings(const Nudgers *nudgers, int bell, struct ring_buffer *rings)
{
    struct pollfd waits[] = {{nudgers->stop_fd, POLLIN, 0}, {bell, POLLIN, 0}};
    while (!waits[0].revents) {
        poll(waits, G_N_ELEMENTS(waits), -1);
        ring_buffer__consume(rings);
    }
}

static void *serve(void *data)
{
    Nudger *nudger = data;
    if (!take_post(nudger->cpu))
        return NULL;
    AUTO_FD int bell = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "bell", 0, 0, BELL_BYTES, NULL);
    struct ring_buffer *rings =
        bell < 0 ? NULL : ring_buffer__new(bell, set_breakpoint, nudger->all, NULL);
    int bells = program_bells_fd(nudger->all->program);
    if (rings && bpf_map_update_elem(bells, &nudger->cpu, &bell, BPF_ANY) == 0)
        answer_rings(nudger->all, bell, rings);
    ring_buffer__free(rings);
    return NULL;
}

void nudgers_add(Nudgers *nudgers, uint32_t cpu)
{
    if (cpu >= nudgers->cpu_count || nudgers->stop_fd < 0 || nudgers->each[cpu].all)
        return;
    Nudger *nudger = &nudgers->each[cpu];
    *nudger = (Nudger){nudgers, cpu, NULL};
    nudger->thread = g_thread_try_new("nudger", serve, nudger, NULL);
}

int64_t nudgers_tidy(Nudgers *nudgers, int64_t next_ns)
{
    int64_t now_ns = clock_now();
    for (int i = 0; nudgers && i < DEFERRALS; i++) {
        Breakpoint *breakpoint = &nudgers->breakpoints[i];
        if (breakpoint->fd >= 0 && breakpoint->expires_ns <= now_ns)
            replace(breakpoint, -1);
        else if (breakpoint->fd >= 0)
            next_ns = MIN(next_ns, now_ns + BREAKPOINT_LIFE_NS);
    }
    return next_ns;
}
