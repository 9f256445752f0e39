#include "collector/lbr/governor.h"

#include "collector/perf/probe.h"

enum {
    MIN_SAMPLE_GAP_NS = 250000, /* more samples would add little, and the kernel throttles them */
    MIN_EVIDENCE_NS = 1000000,
    MAX_CREDIT_CPU_NS = 200000000,
};

#define HEADROOM 1.2
#define MEMORY 0.5 /* how much of the past each update keeps */

static void set_period(Governor *governor, double copy_share)
{
    double share = governor->overhead - MIN(copy_share, MAX_COPY_PART * governor->overhead);
    double gap_ns = MAX(HEADROOM * governor->sample_ns / share, MIN_SAMPLE_GAP_NS);
    governor->period = revise_period(governor->period, gap_ns * governor->events_per_ns);
}

Governor governor_start(double overhead, double sample_ns)
{
    Governor governor = {overhead, sample_ns, USUAL_EVENTS_PER_NS, .debt_ns = 0};
    set_period(&governor, 0);
    return governor;
}

EventState governor_update(Governor *governor, WatchTotals since, double cost_ns)
{
    double cpu_ns = (double)since.cpu_ns, sampled_ns = (double)since.sampled_ns;
    governor->debt_ns = MAX(governor->debt_ns + cost_ns - governor->overhead * cpu_ns,
                            -governor->overhead * MAX_CREDIT_CPU_NS);
    if (sampled_ns >= MIN_EVIDENCE_NS) {
        governor->recent_cpu_ns *= MEMORY;
        governor->recent_sampled_ns *= MEMORY;
        governor->events_per_ns =
            MEMORY * governor->events_per_ns + (1 - MEMORY) * (double)since.events / sampled_ns;
        set_period(governor, since.copy_share);
    }
    governor->recent_cpu_ns += cpu_ns;
    governor->recent_sampled_ns += sampled_ns;
    /* Many threads on many CPUs make a pause so dear that each would cause the next. */
    governor->is_paused = governor->debt_ns > (governor->is_paused ? 0 : 2 * governor->change_ns);
    if (!governor->is_paused)
        return EVENTS_RUNNING;
    return since.copy_share > MAX_COPY_PART * governor->overhead ? EVENTS_CLOSED : EVENTS_DISABLED;
}

double governor_sampled_share(const Governor *governor)
{
    double sampled_ns = governor->recent_sampled_ns;
    return sampled_ns < MIN_EVIDENCE_NS ? 1 : sampled_ns / MAX(governor->recent_cpu_ns, sampled_ns);
}
