#include "collector/perf/kernel.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

enum {
    HIGHEST_USUAL_PARANOIA = 2, /* Debian and Ubuntu add levels above it */
};

struct perf_event_attr perf_dummy_attributes(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
}

int perf_open_with(struct perf_event_attr attributes, int id, int cpu, int group_fd, unsigned flags)
{
    attributes.size = sizeof attributes;
    return (int)syscall(SYS_perf_event_open, &attributes, id, cpu, group_fd,
                        PERF_FLAG_FD_CLOEXEC | flags);
}

int perf_open(struct perf_event_attr attributes, pid_t thread, int cpu, int group_fd)
{
    return perf_open_with(attributes, thread, cpu, group_fd, 0);
}

static const struct {
    int numbers[2];
    const char *cause, *remedy;
} refusals[] = {
    {{EACCES, EPERM},
     "perf events are not permitted",
     "run as root or with CAP_PERFMON, and in a container allow perf_event_open"},
    {{EBUSY},
     "another profiler holds the branch hardware",
     "stop the one that uses LBR, BTS or Intel PT"},
    {{EOPNOTSUPP}, "the processor cannot sample this event in this way", CHOOSE_EVENT},
    {{ENOENT, EINVAL}, "the kernel refuses the event", CHOOSE_EVENT},
    {{EMFILE},
     "there are too many threads and CPUs for the limit on open files",
     "raise ulimit -n, or LimitNOFILE in a unit"},
};

bool perf_fail(GError **error, int number)
{
    int paranoia = (int)kernel_number("/proc/sys/kernel/perf_event_paranoid");
    if ((number == EACCES || number == EPERM) && paranoia > HIGHEST_USUAL_PARANOIA) {
        fail_code(
            error, number,
            "kernel.perf_event_paranoid is %d, which forbids perf events even with CAP_PERFMON",
            paranoia);
        return error_add_remedy(error, "run as root, or set 'sysctl kernel.perf_event_paranoid=2'");
    }
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++)
        if (number == refusals[i].numbers[0] || number == refusals[i].numbers[1]) {
            fail_code(error, number, "%s", refusals[i].cause);
            return error_add_remedy(error, "%s", refusals[i].remedy);
        }
    return fail_errno(error, number, "cannot open a perf event");
}

char *kernel_text(const char *path)
{
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

int64_t kernel_number(const char *path)
{
    g_autofree char *text = kernel_text(path);
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

GArray *kernel_cpus(const char *path)
{
    GArray *cpus = g_array_new(FALSE, FALSE, sizeof(int));
    g_autofree char *text = kernel_text(path);
    for (char *at = text; at && g_ascii_isdigit(*at); at += *at == ',') {
        int first = (int)g_ascii_strtoull(at, &at, 10);
        int last = *at == '-' ? (int)g_ascii_strtoull(at + 1, &at, 10) : first;
        for (int cpu = first; cpu <= last; cpu++)
            g_array_append_val(cpus, cpu);
    }
    return cpus;
}

GArray *kernel_online_cpus(void)
{
    return kernel_cpus("/sys/devices/system/cpu/online");
}

bool kernel_bind_to_cpu(int cpu)
{
    if (cpu < 0)
        return false;
    size_t size = CPU_ALLOC_SIZE(cpu + 1);
    g_autofree cpu_set_t *only = g_malloc0(size);
    CPU_SET_S(cpu, size, only);
    return sched_setaffinity(0, size, only) == 0;
}
