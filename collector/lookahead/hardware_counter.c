#include "collector/lookahead/hardware_counter.h"

#include "base/counter.h"
#include "base/error.h"
#include "collector/perf/pmu.h"
#include "collector/perf/probe.h"
#include "collector/perf/record.h"

enum {
    MIN_EVIDENCE_NS = 1000000,
    FIRST_USUAL_JUMPS = 600,
};

bool hardware_counter_find(const char *name, HardwareCounter *counter, GError **error)
{
    Pmu pmus[MAX_PMUS];
    if (pmu_list(pmus) != 1)
        return fail(error, "the event %s needs a PMU with one kind of core", name) ||
               error_add_remedy(error, "name none, for the timer");
    *counter = (HardwareCounter){
        .event = {.exclude_kernel = 1, .exclude_hv = 1, .exclude_guest = 1},
        .events_per_ns = USUAL_EVENTS_PER_NS,
    };
    Probe probe;
    if (!pmu_encode(pmus, name, &counter->event, error) ||
        !probe_event(counter->event, &probe, error))
        return false;
    counter->counts_branches = event_counts_branches(&counter->event);
    counter->tick_ns = probe.sample_ns;
    return probe.samples > 0 || fail(error, "the counter never interrupts") ||
           error_add_remedy(error, "name no event, for the timer");
}

void hardware_counter_aim(HardwareCounter *counter, double gap_ns, double events, double cpu_ns)
{
    if (cpu_ns >= MIN_EVIDENCE_NS)
        counter->events_per_ns = (counter->events_per_ns + events / cpu_ns) / 2;
    if (cpu_ns >= MIN_EVIDENCE_NS || counter->event.sample_period == 0)
        counter->event.sample_period =
            revise_period(counter->event.sample_period, gap_ns * counter->events_per_ns);
}

/*
 * A period of branches is shared among those that the look-ahead saw. One that ended early is taken
 * to have missed the rest of a usual one, so its branches weigh no more for being few.
 */
double hardware_counter_executions(HardwareCounter *counter, const Trace *trace)
{
    double jumps = MAX(trace->jump_count - trace->note_count, 1);
    if (counter->usual_jumps == 0)
        counter->usual_jumps = FIRST_USUAL_JUMPS;
    if (trace->end == COUNTER_ENDED_BUDGET)
        counter->usual_jumps += (jumps - counter->usual_jumps) / 16;
    else
        jumps = MAX(jumps, counter->usual_jumps);
    return (double)trace->period_ns / jumps;
}
