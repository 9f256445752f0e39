#include "collector/perf/event_cost.h"

#include <string.h>

enum {
    MIN_MEASURED_NS = 5000000,
};

void event_cost_add_copies(EventCost *cost, double cost_ns)
{
    cost->cost_ns += cost_ns;
    cost->pending.cost_ns += cost_ns;
}

void event_cost_update(EventCost *cost, EventState state, uint64_t cpu_ns, int64_t now_ns)
{
    double spent_ns = cpu_ns > cost->cpu_ns ? (double)(cpu_ns - cost->cpu_ns) : 0;
    double wall_ns = (double)(now_ns - cost->updated_ns);
    cost->cpu_ns = cpu_ns;
    cost->updated_ns = now_ns;
    if (state == EVENTS_DISABLED)
        cost->cost_ns += cost->copy_share * spent_ns;
    if (state == EVENTS_CLOSED)
        cost->unseen_cpu_ns += cost->busy_cpus * wall_ns;
    if (state != EVENTS_RUNNING)
        return;
    cost->pending.cpu_ns += spent_ns;
    cost->pending.wall_ns += wall_ns;
    if (cost->pending.cpu_ns < MIN_MEASURED_NS)
        return;
    cost->copy_share = cost->pending.cost_ns / cost->pending.cpu_ns;
    cost->busy_cpus = cost->pending.cpu_ns / cost->pending.wall_ns;
    memset(&cost->pending, 0, sizeof cost->pending);
}
