#include "collector/lbr/controller.h"

#include "collector/perf/probe.h"

enum {
    MIN_SAMPLE_GAP_NS = 250000, /* more samples would add little, and the kernel throttles them */
    MIN_MEASURED_NS = 1000000,
    MAX_CREDIT_CPU_NS = 200000000,
};

#define HEADROOM 1.2
#define MEMORY 0.5 /* how much of the past each update keeps */

static void set_period(LbrController *controller, double copy_share)
{
    double share = controller->overhead - MIN(copy_share, MAX_COPY_PART * controller->overhead);
    double gap_ns = MAX(HEADROOM * controller->sample_ns / share, MIN_SAMPLE_GAP_NS);
    controller->period = revise_period(controller->period, gap_ns * controller->events_per_ns);
}

LbrController lbr_controller_start(double overhead, double sample_ns)
{
    LbrController controller = {overhead, sample_ns, USUAL_EVENTS_PER_NS, .debt_ns = 0};
    set_period(&controller, 0);
    return controller;
}

EventState lbr_controller_update(LbrController *controller, EventTotals since, double cost_ns)
{
    double cpu_ns = (double)since.cpu_ns, sampled_ns = (double)since.sampled_ns;
    controller->debt_ns = MAX(controller->debt_ns + cost_ns - controller->overhead * cpu_ns,
                              -controller->overhead * MAX_CREDIT_CPU_NS);
    if (sampled_ns >= MIN_MEASURED_NS) {
        controller->recent_cpu_ns *= MEMORY;
        controller->recent_sampled_ns *= MEMORY;
        controller->events_per_ns =
            MEMORY * controller->events_per_ns + (1 - MEMORY) * (double)since.events / sampled_ns;
        set_period(controller, since.copy_share);
    }
    controller->recent_cpu_ns += cpu_ns;
    controller->recent_sampled_ns += sampled_ns;
    /* Many threads on many CPUs make a pause so dear that each would cause the next. */
    controller->is_paused =
        controller->debt_ns > (controller->is_paused ? 0 : 2 * controller->change_ns);
    if (!controller->is_paused)
        return EVENTS_RUNNING;
    return since.copy_share > MAX_COPY_PART * controller->overhead ? EVENTS_CLOSED
                                                                   : EVENTS_DISABLED;
}

double lbr_controller_sampled_share(const LbrController *controller)
{
    double sampled_ns = controller->recent_sampled_ns;
    return sampled_ns < MIN_MEASURED_NS ? 1
                                        : sampled_ns / MAX(controller->recent_cpu_ns, sampled_ns);
}
