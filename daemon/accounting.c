#include "daemon/accounting.h"

#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "collector/process/procfs.h"

/* The recent overhead is that of about so much of the targets' CPU time. */
#define RECENT_CPU_NS 60e9

/* With that of exports, it makes two fifths. */
#define OWN_SHARE_OF_BUDGET 0.35
#define LEAST_RATE_SCALE 0.05
/* The reserve is the allowance of this much time. As much again brings the rate scale to 0. */
#define RESERVE_NS 300e9

void accounting_add(Accounting *accounting, const uint64_t *counters, int64_t wall_ns,
                    double budget, int64_t sampling_ns)
{
    double cpu_ns = (double)counters[COUNTER_CPU_NS], kept = exp(-cpu_ns / RECENT_CPU_NS);
    for (int i = 0; i < COUNTER_COUNT; i++) {
        accounting->counters[i] += counters[i];
        accounting->recent[i] = accounting->recent[i] * kept + (double)counters[i];
    }

    /* Quiet targets count as one busy core: our fixed costs must not starve them of samples. */
    double allowed_ns = OWN_SHARE_OF_BUDGET * budget * MAX(cpu_ns, (double)wall_ns);
    double reserve_ns = allowed_ns * MAX(RESERVE_NS / (double)MAX(wall_ns, 1), 4);
    double debt_ns =
        accounting->debt_ns + (double)(sampling_ns - accounting->sampling_ns) - allowed_ns;
    accounting->debt_ns = CLAMP(debt_ns, 0, 2 * reserve_ns);
    accounting->rate_scale =
        CLAMP(2 - accounting->debt_ns / MAX(reserve_ns, 1), LEAST_RATE_SCALE, 1);
    accounting->sampling_ns = sampling_ns;
}

double accounting_recent_share(const Accounting *accounting, Counter counter)
{
    return accounting->recent[counter] / MAX(accounting->recent[COUNTER_CPU_NS], 1);
}

int64_t accounting_own_cpu_ns(pid_t left_out)
{
    int64_t total = clock_read(CLOCK_PROCESS_CPUTIME_ID) + clock_children_cpu();
    g_autoptr(GArray) threads = process_list_threads(getpid());
    for (guint i = 0; i < threads->len; i++) {
        g_autoptr(GArray) children =
            task_list_children((TaskId){getpid(), g_array_index(threads, pid_t, i)});
        for (guint j = 0; j < children->len; j++) {
            pid_t child = g_array_index(children, pid_t, j);
            int64_t child_ns = child == left_out ? 0 : process_cpu_ns(child);
            total += MAX(child_ns, 0);
        }
    }
    return total;
}
