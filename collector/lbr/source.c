/*
 * The lbr source: a counter of taken branches interrupts, and the kernel copies the stack.
 *
 * The period follows from the overhead controller's gap and the program's own rate of events. New
 * threads, and those that inherited an older period, may still cost too much. Then the counters are
 * paused until the program's CPU time has repaid that, and the other samples weigh more.
 */
#include "collector/source.h"

#include <errno.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "collector/controller.h"
#include "collector/perf/live_session.h"
#include "collector/perf/probe.h"

enum {
    STEP_NS = 20000000,
    UPDATE_NS = 100000000,
    UPDATE_NS_PER_EVENT = 200000, /* each takes two system calls */
    STARVED_NS = 200000000,
    MIN_SAMPLE_GAP_NS = 250000, /* more samples would add little, and the kernel throttles them */
    MIN_MEASURED_NS = 1000000,
};

#define HEADROOM 1.2 /* so that a steady program is never paused */
#define MEMORY 0.5   /* how much of the past each update keeps */

typedef struct {
    Source base;
    Pipeline *pipeline;
    PmuEvent samplers[MAX_PMUS];
    size_t sampler_count;
    uint32_t depth;
    EventSet *events;
    LiveSession *session;
    Controller controller;
    double overhead, sample_ns, events_per_ns;
    double change_ns; /* what it last cost to stop or start the events */
    double recent_cpu_ns, recent_sampled_ns;
    uint64_t period;
    bool is_paused;
    EventTotals totals;   /* at the last update */
    uint64_t last_cpu_ns; /* between the last two */
    uint64_t samples;
} Lbr;

static bool choose_events(Lbr *lbr, const char *event, GError **error)
{
    Pmu pmus[MAX_PMUS];
    size_t count = pmu_list(pmus);
    for (const Pmu *pmu = pmus; pmu < pmus + count; pmu++) {
        if (pmu->depth == 0)
            continue;
        /* Any flag beyond these is refused by one vendor or another. */
        struct perf_event_attr attributes = perf_dummy_attributes();
        attributes.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_BRANCH_STACK;
        attributes.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
        attributes.exclude_guest = 1;
        if (!pmu_encode(pmu, event, &attributes, error))
            return false;
        lbr->samplers[lbr->sampler_count++] = (PmuEvent){pmu->name, attributes};
        lbr->depth = MAX(lbr->depth, pmu->depth);
    }
    if (lbr->sampler_count > 0)
        return true;
    if (count == 0) {
        fail_code(error, ENODEV, "this machine shows no PMU");
        return error_add_remedy(
            error, "it needs bare metal, or a virtual machine that passes LBR through");
    }
    fail_code(error, ENODEV, "the PMU records no branch stacks");
    return error_add_remedy(error,
                            "it needs an Intel processor outside most virtual machines, Zen 4 or "
                            "later with Linux 6.1, or Zen 3 with CONFIG_PERF_EVENTS_AMD_BRS");
}

/* On a hybrid processor, our thread meets only the PMU of the core that it happens to be on. */
static bool measure_sample(const Lbr *lbr, double *sample_ns, GError **error)
{
    Probe best = {0};
    for (size_t i = 0; i < 2 * lbr->sampler_count && best.stacks == 0; i++) {
        Probe probe;
        if (!probe_event(lbr->samplers[i % lbr->sampler_count].attributes, &probe, error))
            return false;
        if (probe.samples > 0)
            best = probe;
    }
    *sample_ns = best.sample_ns;
    if (best.stacks > 0)
        return true;
    fail(error, best.samples ? "the branch stacks come empty" : "the counter never interrupts");
    return error_add_remedy(error, best.samples ? "the hypervisor must pass LBR through"
                                                : "stop other users of the PMU, or " CHOOSE_EVENT);
}

static void describe(Lbr *lbr)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "with stacks of %u branches, on ", lbr->depth);
    for (size_t i = 0; i < lbr->sampler_count; i++) {
        g_autofree char *event = pmu_describe_event(&lbr->samplers[i].attributes);
        g_string_append_printf(text, "%s%s of %s", i ? " and " : "", event, lbr->samplers[i].pmu);
    }
    g_string_append_printf(text, "; a sample costs %.1f us", lbr->sample_ns / NS_PER_US);
    g_strlcpy(lbr->base.description, text->str, sizeof lbr->base.description);
}

/* `copy_share` is as in EventCost. */
static void set_period(Lbr *lbr, double copy_share)
{
    double left = 1 - MIN(copy_share / lbr->controller.budget, MAX_COPY_PART);
    double gap_ns = HEADROOM * controller_steady_gap_ns(&lbr->controller) / left;
    lbr->period = revise_period(lbr->period, MAX(gap_ns, MIN_SAMPLE_GAP_NS) * lbr->events_per_ns);
}

static void lbr_close(Source *source)
{
    Lbr *lbr = (Lbr *)source;
    live_session_free(lbr->session);
    event_set_close(lbr->events);
    g_free(lbr);
}

static Source *lbr_open(const Target *target, Pipeline *pipeline, GError **error)
{
    g_autofree Lbr *lbr = g_new0(Lbr, 1);
    lbr->pipeline = pipeline;
    lbr->overhead = target->overhead;
    lbr->events_per_ns = USUAL_EVENTS_PER_NS;
    if (!choose_events(lbr, target->event, error) || !measure_sample(lbr, &lbr->sample_ns, error))
        return NULL;
    lbr->controller = controller_new(target->overhead, lbr->sample_ns);
    set_period(lbr, 0);
    for (size_t i = 0; i < lbr->sampler_count; i++)
        lbr->samplers[i].attributes.sample_period = lbr->period;
    lbr->events = event_set_open(target, lbr->samplers, lbr->sampler_count, error);
    if (!lbr->events)
        return NULL;
    lbr->session = live_session_new(lbr->events, lbr->samplers[0].attributes, pipeline);
    live_session_set_weight(lbr->session, 1.0 / lbr->depth);
    lbr->base.weights_by_count = event_counts_branches(&lbr->samplers[0].attributes);
    describe(lbr);
    return (Source *)g_steal_pointer(&lbr);
}

static void follow_rates(Lbr *lbr, EventTotals since)
{
    double sampled_ns = (double)since.sampled_ns;
    if (sampled_ns >= MIN_MEASURED_NS) {
        lbr->recent_cpu_ns *= MEMORY;
        lbr->recent_sampled_ns *= MEMORY;
        lbr->events_per_ns =
            MEMORY * lbr->events_per_ns + (1 - MEMORY) * (double)since.events / sampled_ns;
        set_period(lbr, since.copy_share);
    }
    lbr->recent_cpu_ns += (double)since.cpu_ns;
    lbr->recent_sampled_ns += sampled_ns;
}

/* Of recent CPU time. Pauses and other users of the PMU lower it. */
static double sampled_share(const Lbr *lbr)
{
    double sampled_ns = lbr->recent_sampled_ns;
    return sampled_ns < MIN_MEASURED_NS ? 1 : sampled_ns / MAX(lbr->recent_cpu_ns, sampled_ns);
}

static EventState update(Lbr *lbr)
{
    EventTotals now = event_set_totals(lbr->events), then = lbr->totals;
    EventTotals since = {
        .cpu_ns = total_growth(then.cpu_ns, now.cpu_ns),
        .sampled_ns = total_growth(then.sampled_ns, now.sampled_ns),
        .events = total_growth(then.events, now.events),
        .cost_ns = now.cost_ns - then.cost_ns,
        .copy_share = now.copy_share,
    };
    uint64_t samples = live_session_samples(lbr->session) - lbr->samples;
    lbr->totals = now;
    lbr->samples += samples;
    lbr->last_cpu_ns = since.cpu_ns;

    uint64_t cost_ns = MIN(samples * (uint64_t)lbr->sample_ns + since.cost_ns, since.cpu_ns);
    pipeline_count(lbr->pipeline, COUNTER_CPU_NS, since.cpu_ns - cost_ns);
    pipeline_count(lbr->pipeline, COUNTER_OVERHEAD_NS, cost_ns);
    pipeline_count(lbr->pipeline, COUNTER_CUT_NO_EVENT, now.failures - then.failures);
    Controller *controller = &lbr->controller;
    controller->budget = lbr->overhead * pipeline_rate_scale(lbr->pipeline);
    /* What a sample costs was measured at the start, so there is nothing to learn of it. */
    controller_charge(controller, (Spending){(double)(since.cpu_ns - cost_ns), (double)cost_ns, 0});
    follow_rates(lbr, since);
    /* Many threads on many CPUs make a pause so dear that each would cause the next. */
    lbr->is_paused = controller->debt_ns > (lbr->is_paused ? 0 : 2 * lbr->change_ns);
    if (!lbr->is_paused)
        return EVENTS_RUNNING;
    return since.copy_share > MAX_COPY_PART * controller->budget ? EVENTS_CLOSED : EVENTS_DISABLED;
}

/* Until the next update is due, which is early if new threads run up a debt. */
static bool follow(Lbr *lbr, double duration_ns, int stop_fd)
{
    double allowance_ns = lbr->controller.budget * (double)MAX(lbr->last_cpu_ns, UPDATE_NS);
    uint64_t before_ns = event_set_cost_ns(lbr->events);
    int64_t end_ns = clock_now() + (int64_t)duration_ns;
    for (int64_t left_ns; (left_ns = end_ns - clock_now()) > 0 &&
                          (double)(event_set_cost_ns(lbr->events) - before_ns) < allowance_ns;)
        if (!live_session_follow(lbr->session, (double)MIN(left_ns, STEP_NS), stop_fd))
            return false;
    return true;
}

static void set_state(Lbr *lbr, EventState state)
{
    uint64_t before_ns = event_set_cost_ns(lbr->events);
    event_set_set_state(lbr->events, state);
    if (event_set_cost_ns(lbr->events) > before_ns)
        lbr->change_ns = (double)(event_set_cost_ns(lbr->events) - before_ns);
    live_session_follow_changes(lbr->session);
}

static void lbr_run(Source *source, int stop_fd)
{
    Lbr *lbr = (Lbr *)source;
    set_state(lbr, EVENTS_RUNNING);
    uint64_t period = lbr->period;
    for (double duration_ns = STEP_NS; follow(lbr, duration_ns, stop_fd);) {
        EventState state = update(lbr);
        if (state == EVENTS_RUNNING) {
            live_session_set_weight(lbr->session, 1 / (lbr->depth * sampled_share(lbr)));
            if (lbr->period != period)
                event_set_set_period(lbr->events, period = lbr->period);
        }
        set_state(lbr, state);
        duration_ns = (double)MAX(state == EVENTS_RUNNING ? UPDATE_NS : STEP_NS,
                                  UPDATE_NS_PER_EVENT * lbr->totals.descriptors) *
                      g_random_double_range(0.7, 1.3);
    }
    live_session_catch_up(lbr->session);
    update(lbr);
    event_set_set_state(lbr->events, EVENTS_ONLY_CLOCKS);
    if (lbr->totals.sampled_ns == 0 && lbr->totals.cpu_ns > STARVED_NS)
        log_line("the branch counter never got onto the PMU; stop its other users, or choose the "
                 "source lookahead");
}

const SourceType lbr_source = {
    .name = "lbr",
    .follows_target_sets = true,
    .takes_event = true,
    .open = lbr_open,
    .run = lbr_run,
    .close = lbr_close,
};
