#include "collector/lookahead/preemptors.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/hw_breakpoint.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "base/fd.h"
#include "collector/perf/kernel.h"
#include "collector/process/time_slice.h"

enum {
    SHORTEST_SLICE_NS = 100000,
};

typedef struct {
    Preemptors *all;
    uint32_t cpu;
    GThread *thread;
} Preemptor;

struct Preemptors {
    const Sampler *sampler;
    int stop_fd;
    Preemptor *each;
    uint32_t cpu_count;
    atomic_int breakpoints[DEFERRALS]; /* so a thread has one at most, whichever CPU it is on */
};

static void replace(atomic_int *breakpoint, int fd)
{
    fd = atomic_exchange(breakpoint, fd);
    fd_clear(&fd);
}

Preemptors *preemptors_new(const Sampler *sampler)
{
    Preemptors *preemptors = g_new0(Preemptors, 1);
    preemptors->sampler = sampler;
    int cpus = libbpf_num_possible_cpus();
    preemptors->cpu_count = MAX(cpus, 0);
    preemptors->each = g_new0(Preemptor, preemptors->cpu_count);
    preemptors->stop_fd = eventfd(0, EFD_CLOEXEC);
    for (int i = 0; i < DEFERRALS; i++)
        preemptors->breakpoints[i] = -1;
    return preemptors;
}

void preemptors_free(Preemptors *preemptors)
{
    if (!preemptors)
        return;
    eventfd_write(preemptors->stop_fd, 1);
    for (uint32_t cpu = 0; cpu < preemptors->cpu_count; cpu++)
        if (preemptors->each[cpu].thread)
            g_thread_join(preemptors->each[cpu].thread);
    preemptors_close_breakpoints(preemptors);
    fd_clear(&preemptors->stop_fd);
    g_free(preemptors->each);
    g_free(preemptors);
}

static int set_breakpoint(void *context, void *data, size_t size G_GNUC_UNUSED)
{
    Preemptors *preemptors = context;
    const PreemptRequest *request = data;
    struct perf_event_attr event = {
        .type = PERF_TYPE_BREAKPOINT,
        .bp_type = HW_BREAKPOINT_X,
        .bp_addr = request->address,
        .bp_len = sizeof(long),
        .sample_period = BREAKPOINT_PERIOD,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    atomic_int *breakpoint = &preemptors->breakpoints[request->deferral % DEFERRALS];
    replace(breakpoint, -1);
    int fd = perf_open(event, (pid_t)request->tid, -1, -1);
    if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, preemptors->sampler->program_fd) == 0 &&
        ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) == 0)
        sampler_confirm(preemptors->sampler, request);
    replace(breakpoint, fd);
    return 0;
}

/* With the shortest time slice, the scheduler runs a thread as soon as it wakes. */
static void *serve(void *data)
{
    const Preemptor *preemptor = data;
    if (!kernel_bind_to_cpu((int)preemptor->cpu) || !time_slice_set(SHORTEST_SLICE_NS))
        return NULL;
    /* Without another event on a thread, the kernel would patch its code for each breakpoint. */
    AUTO_FD int idle_event = perf_open(perf_dummy_attributes(), 0, -1, -1);
    AUTO_FD int fd =
        bpf_map_create(BPF_MAP_TYPE_RINGBUF, "preempt", 0, 0, PREEMPT_RING_BYTES, NULL);
    struct ring_buffer *ring =
        fd < 0 ? NULL : ring_buffer__new(fd, set_breakpoint, preemptor->all, NULL);
    int rings_fd = preemptor->all->sampler->preempt_rings_fd;
    bool is_ready = ring && bpf_map_update_elem(rings_fd, &preemptor->cpu, &fd, BPF_ANY) == 0;
    struct pollfd waits[] = {{preemptor->all->stop_fd, POLLIN, 0}, {fd, POLLIN, 0}};
    while (is_ready && !waits[0].revents) {
        poll(waits, G_N_ELEMENTS(waits), -1);
        ring_buffer__consume(ring);
    }
    ring_buffer__free(ring);
    return NULL;
}

void preemptors_start(Preemptors *preemptors, uint32_t cpu)
{
    if (cpu >= preemptors->cpu_count || preemptors->stop_fd < 0 || preemptors->each[cpu].all)
        return;
    Preemptor *preemptor = &preemptors->each[cpu];
    *preemptor = (Preemptor){preemptors, cpu, NULL};
    preemptor->thread = g_thread_try_new("preemptor", serve, preemptor, NULL);
}

void preemptors_close_breakpoints(Preemptors *preemptors)
{
    for (int i = 0; i < DEFERRALS; i++)
        replace(&preemptors->breakpoints[i], -1);
}
