/* The lbr source: a counter of taken branches interrupts, and the kernel copies the branch stack.
 */
#include "collector/source.h"

#include <errno.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "collector/lbr/governor.h"
#include "collector/perf/live.h"
#include "collector/perf/probe.h"

enum {
    FIRST_UPDATE_NS = 20000000,
    UPDATE_NS = 100000000,
    UPDATE_NS_PER_EVENT = 200000, /* each takes two system calls */
    STARVED_NS = 200000000,
};

typedef struct {
    Pipeline *pipeline;
    PmuEvent samplers[MAX_PMUS];
    size_t sampler_count;
    uint32_t depth;
    Watch *watch;
    Live *live;
    Governor governor;
    double overhead;
    WatchTotals totals; /* at the last update */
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
        struct perf_event_attr attributes = watch_attributes();
        attributes.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_BRANCH_STACK;
        attributes.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
        attributes.exclude_guest = 1;
        if (!pmu_encode(pmu, event, &attributes, error))
            return false;
        lbr->samplers[lbr->sampler_count++] = (PmuEvent){pmu->name, attributes};
        lbr->depth = MAX(lbr->depth, pmu->depth);
    }
    if (lbr->sampler_count == 0)
        g_set_error_literal(error, PATHPROF_ERROR, ENODEV,
                            count == 0
                                ? "this machine shows no PMU; it needs bare metal, or a "
                                  "virtual machine that passes LBR through"
                                : "the PMU records no branch stacks; it needs an Intel "
                                  "processor outside most virtual machines, Zen 4 or later "
                                  "with Linux 6.1, or Zen 3 with CONFIG_PERF_EVENTS_AMD_BRS");
    return lbr->sampler_count > 0;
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
    if (best.samples > 0 && best.stacks == 0)
        return fail(error, "the branch stacks come empty; the hypervisor must pass LBR through");
    return best.stacks > 0 || fail(error, "the counter never interrupts; stop other users of the "
                                          "PMU, or choose a more frequent --event");
}

static void lbr_close(Source *source)
{
    Lbr *lbr = (Lbr *)source;
    live_free(lbr->live);
    watch_close(lbr->watch);
    g_free(lbr);
}

static Source *lbr_open(const Target *target, Pipeline *pipeline, GError **error)
{
    g_autofree Lbr *lbr = g_new0(Lbr, 1);
    lbr->pipeline = pipeline;
    lbr->overhead = target->overhead;
    double sample_ns = 0;
    if (!choose_events(lbr, target->event, error) || !measure_sample(lbr, &sample_ns, error))
        return NULL;
    lbr->governor = governor_start(target->overhead, sample_ns);
    for (size_t i = 0; i < lbr->sampler_count; i++)
        lbr->samplers[i].attributes.sample_period = lbr->governor.period;
    lbr->watch = watch_open(target, lbr->samplers, lbr->sampler_count, error);
    if (!lbr->watch)
        return NULL;
    lbr->live = live_new(lbr->watch, record_layout(&lbr->samplers[0].attributes), pipeline);
    live_set_weight(lbr->live, 1.0 / lbr->depth);
    return (Source *)g_steal_pointer(&lbr);
}

/* Returns the pause, as governor_update() does. */
static double update(Lbr *lbr)
{
    WatchTotals now = watch_totals(lbr->watch), then = lbr->totals;
    WatchTotals since = {growth(then.cpu_ns, now.cpu_ns), growth(then.sampled_ns, now.sampled_ns),
                         growth(then.events, now.events), now.descriptors};
    uint64_t samples = live_samples(lbr->live) - lbr->samples;
    lbr->totals = now;
    lbr->samples += samples;

    uint64_t cost_ns = MIN(samples * (uint64_t)lbr->governor.sample_ns, since.cpu_ns);
    pipeline_count(lbr->pipeline, COUNTER_CPU_NS, since.cpu_ns - cost_ns);
    pipeline_count(lbr->pipeline, COUNTER_OVERHEAD_NS, cost_ns);
    lbr->governor.overhead = lbr->overhead * pipeline_appetite(lbr->pipeline);
    double pause = governor_update(&lbr->governor, since, samples);
    live_set_weight(lbr->live, 1 / (lbr->depth * lbr->governor.sampled_share));
    return pause;
}

static void lbr_run(Source *source, int stop_fd)
{
    Lbr *lbr = (Lbr *)source;
    watch_set_sampling(lbr->watch, true);
    live_follow_changes(lbr->live);
    double run_ns = FIRST_UPDATE_NS;
    while (live_follow(lbr->live, run_ns, stop_fd)) {
        uint64_t period = lbr->governor.period;
        double pause_ns = update(lbr) * run_ns;
        if (lbr->governor.period != period)
            watch_set_period(lbr->watch, lbr->governor.period);
        live_follow_changes(lbr->live);
        watch_set_sampling(lbr->watch, pause_ns == 0);
        if (!live_follow(lbr->live, pause_ns, stop_fd))
            break;
        watch_set_sampling(lbr->watch, true);
        run_ns = (double)MAX(UPDATE_NS, UPDATE_NS_PER_EVENT * lbr->totals.descriptors) *
                 g_random_double_range(0.7, 1.3);
    }
    watch_set_sampling(lbr->watch, false);
    live_catch_up(lbr->live);
    update(lbr);
    if (lbr->totals.sampled_ns == 0 && lbr->totals.cpu_ns > STARVED_NS)
        log_line("the branch counter never got onto the PMU; stop its other users, or use --source "
                 "lookahead");
}

static char *lbr_describe(Source *source)
{
    const Lbr *lbr = (Lbr *)source;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "with stacks of %u branches, on ", lbr->depth);
    for (size_t i = 0; i < lbr->sampler_count; i++) {
        g_autofree char *event = pmu_describe_event(&lbr->samplers[i].attributes);
        g_string_append_printf(text, "%s%s of %s", i ? " and " : "", event, lbr->samplers[i].pmu);
    }
    g_string_append_printf(text, "; a sample costs %.1f us", lbr->governor.sample_ns / NS_PER_US);
    return g_string_free(text, FALSE);
}

static bool lbr_counts_branches(Source *source)
{
    return event_counts_branches(&((Lbr *)source)->samplers[0].attributes);
}

const SourceType lbr_source = {
    .name = "lbr",
    .follows_rosters = true,
    .takes_event = true,
    .open = lbr_open,
    .run = lbr_run,
    .close = lbr_close,
    .describe = lbr_describe,
    .counts_branches = lbr_counts_branches,
};
