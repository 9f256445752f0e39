#include "daemon/ledger.h"

#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "collector/process/procfs.h"

/* The recent overhead is that of about so much of the targets' CPU time. */
#define RECENT_CPU_NS 60e9

#define OWN_SHARE_OF_BUDGET 0.4
#define LEAST_APPETITE 0.05
/* Our whole appetite goes when we have overspent by this much, or by so many flushes' allowance. */
#define LEAST_RESERVE_NS 0.5e9
#define RESERVE_FLUSHES 12

Ledger ledger_start(int64_t own_ns)
{
    return (Ledger){clock_read(CLOCK_REALTIME), .appetite = 1, .own_ns = own_ns};
}

void ledger_add(Ledger *ledger, const Harvest *harvest, double budget, int64_t own_ns)
{
    const uint64_t *counters = harvest->batch->counters;
    for (int i = 0; i < COUNTER_COUNT; i++)
        ledger->counters[i] += counters[i];
    double cpu_ns = (double)counters[COUNTER_CPU_NS], kept = exp(-cpu_ns / RECENT_CPU_NS);
    ledger->recent_cpu_ns = ledger->recent_cpu_ns * kept + cpu_ns;
    ledger->recent_overhead_ns =
        ledger->recent_overhead_ns * kept + (double)counters[COUNTER_OVERHEAD_NS];

    /* Quiet targets count as one busy core: our fixed costs must not starve them of samples. */
    double wall_ns = (double)(harvest->segment.end_ns - harvest->segment.start_ns);
    double allowed_ns = OWN_SHARE_OF_BUDGET * budget * MAX(cpu_ns, wall_ns);
    double saved_ns = allowed_ns - (double)(own_ns - ledger->own_ns);
    double appetite =
        ledger->appetite + saved_ns / MAX(RESERVE_FLUSHES * allowed_ns, LEAST_RESERVE_NS);
    ledger->appetite = CLAMP(appetite, LEAST_APPETITE, 1);
    ledger->own_ns = own_ns;
}

int64_t own_cpu_ns(void)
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
