#include "daemon/accounting.h"

#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "collector/process/procfs.h"

/* The recent overhead is that of about so much of the targets' CPU time. */
#define RECENT_CPU_NS 60e9

#define OWN_SHARE_OF_BUDGET 0.4
#define LEAST_RATE_SCALE 0.05
/* The rate scale falls by 1 when we overspend by this much, or by so many flushes' allowance. */
#define LEAST_RESERVE_NS 0.5e9
#define RESERVE_FLUSHES 12

void accounting_add(Accounting *accounting, const uint64_t *counters, int64_t wall_ns,
                    double budget, int64_t own_cpu_ns)
{
    for (int i = 0; i < COUNTER_COUNT; i++)
        accounting->counters[i] += counters[i];
    double cpu_ns = (double)counters[COUNTER_CPU_NS], kept = exp(-cpu_ns / RECENT_CPU_NS);
    accounting->recent_cpu_ns = accounting->recent_cpu_ns * kept + cpu_ns;
    accounting->recent_overhead_ns =
        accounting->recent_overhead_ns * kept + (double)counters[COUNTER_OVERHEAD_NS];

    /* Quiet targets count as one busy core: our fixed costs must not starve them of samples. */
    double allowed_ns = OWN_SHARE_OF_BUDGET * budget * MAX(cpu_ns, (double)wall_ns);
    double saved_ns = allowed_ns - (double)(own_cpu_ns - accounting->own_cpu_ns);
    double rate_scale =
        accounting->rate_scale + saved_ns / MAX(RESERVE_FLUSHES * allowed_ns, LEAST_RESERVE_NS);
    accounting->rate_scale = CLAMP(rate_scale, LEAST_RATE_SCALE, 1);
    accounting->own_cpu_ns = own_cpu_ns;
}

int64_t accounting_own_cpu_ns(void)
{
    int64_t total = clock_read(CLOCK_PROCESS_CPUTIME_ID) + clock_children_cpu();
    g_autoptr(GArray) threads = process_list_threads(getpid());
    for (guint i = 0; i < threads->len; i++) {
        g_autoptr(GArray) children =
            task_list_children((TaskId){getpid(), g_array_index(threads, pid_t, i)});
        for (guint j = 0; j < children->len; j++) {
            int64_t child_ns = process_cpu_ns(g_array_index(children, pid_t, j));
            total += MAX(child_ns, 0);
        }
    }
    return total;
}
