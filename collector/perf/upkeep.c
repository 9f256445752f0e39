#include "collector/perf/upkeep.h"

#include <string.h>

enum {
    MIN_EVIDENCE_NS = 5000000,
};

void upkeep_add_copies(Upkeep *upkeep, double cost_ns)
{
    upkeep->cost_ns += cost_ns;
    upkeep->pending.cost_ns += cost_ns;
}

void upkeep_update(Upkeep *upkeep, EventState state, uint64_t cpu_ns, int64_t now_ns)
{
    double spent_ns = cpu_ns > upkeep->cpu_ns ? (double)(cpu_ns - upkeep->cpu_ns) : 0;
    double wall_ns = (double)(now_ns - upkeep->updated_ns);
    upkeep->cpu_ns = cpu_ns;
    upkeep->updated_ns = now_ns;
    if (state == EVENTS_DISABLED)
        upkeep->cost_ns += upkeep->copy_share * spent_ns;
    if (state == EVENTS_CLOSED)
        upkeep->unseen_cpu_ns += upkeep->busy_cpus * wall_ns;
    if (state != EVENTS_RUNNING)
        return;
    upkeep->pending.cpu_ns += spent_ns;
    upkeep->pending.wall_ns += wall_ns;
    if (upkeep->pending.cpu_ns < MIN_EVIDENCE_NS)
        return;
    upkeep->copy_share = upkeep->pending.cost_ns / upkeep->pending.cpu_ns;
    upkeep->busy_cpus = upkeep->pending.cpu_ns / upkeep->pending.wall_ns;
    memset(&upkeep->pending, 0, sizeof upkeep->pending);
}
