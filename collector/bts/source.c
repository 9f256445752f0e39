/*
 * The bts source. Tracing slows a thread many times over, so it comes in short bursts, on one
 * thread at a time, with rests that repay them. A clock starts each burst, so it weights by time.
 */
#include "collector/source.h"

#include <errno.h>

#include "base/clock.h"
#include "base/error.h"
#include "collector/bts/lottery.h"
#include "collector/bts/tracer.h"
#include "collector/perf/live.h"

enum {
    BURST_NS = 500000,
    MIN_REST_NS = 2000000,
    MAX_REST_NS = 100000000,
};

typedef struct {
    Source base;
    Pipeline *pipeline;
    uint32_t type;
    double overhead;
    Watch *watch;
    Live *live;
    Lottery *lottery;
    Tracer *tracer; /* of the last thread, which is often the next */
    WatchTotals totals;
    double unweighed_ns; /* CPU time that no burst stands for yet */
    double debt_ns;
    double usual_branches; /* in a burst */
} Bts;

static bool check_tracing(uint32_t type, pid_t pid, GError **error)
{
    if (type == 0) {
        g_set_error_literal(error, PATHPROF_ERROR, ENODEV,
                            "the kernel offers no intel_bts; it needs an Intel processor on bare "
                            "metal, without page-table isolation");
        return false;
    }
    g_autoptr(GError) refusal = NULL;
    g_autoptr(Tracer) trial = tracer_open(type, (TaskId){pid, pid}, &refusal);
    if (trial || refusal->code == ESRCH)
        return true;
    if (refusal->code == EACCES && kernel_number("/proc/sys/kernel/perf_event_paranoid") == 2)
        return fail(error, "BTS shows kernel addresses, so it is restricted; run as root, or with "
                           "CAP_PERFMON");
    g_propagate_error(error, g_steal_pointer(&refusal));
    return false;
}

static Source *bts_open(const Target *target, Pipeline *pipeline, GError **error)
{
    uint32_t type = kernel_number(PMU_FOLDER "intel_bts/type");
    Watch *watch =
        check_tracing(type, target->pid, error) ? watch_open(target, NULL, 0, error) : NULL;
    if (!watch)
        return NULL;
    struct perf_event_attr attributes = watch_attributes();
    Bts *bts = g_new(Bts, 1);
    *bts = (Bts){
        .pipeline = pipeline,
        .type = type,
        .overhead = target->overhead,
        .watch = watch,
        .live = live_new(watch, record_layout(&attributes), pipeline),
        .lottery = lottery_new(target->pid),
    };
    return (Source *)bts;
}

static void bts_close(Source *source)
{
    Bts *bts = (Bts *)source;
    tracer_close(bts->tracer);
    lottery_free(bts->lottery);
    live_free(bts->live);
    watch_close(bts->watch);
    g_free(bts);
}

static void count_time(Bts *bts, uint64_t traced_ns)
{
    WatchTotals now = watch_totals(bts->watch);
    uint64_t cpu_ns = growth(bts->totals.cpu_ns, now.cpu_ns);
    uint64_t cost_ns = traced_ns + MIN(now.upkeep_ns - bts->totals.upkeep_ns, cpu_ns);
    uint64_t own_ns = growth(cost_ns, cpu_ns);
    bts->totals = now;
    /* A traced thread lives long enough for /proc to tell its mappings. */
    if (now.copy_share > MAX_COPY_PART * bts->overhead)
        watch_set_state(bts->watch, EVENTS_ONLY_CLOCKS);
    bts->unweighed_ns += (double)own_ns;
    bts->debt_ns =
        MAX(bts->debt_ns + (double)(cost_ns - traced_ns) - bts->overhead * (double)own_ns, 0) +
        (double)traced_ns;
    pipeline_count(bts->pipeline, COUNTER_CPU_NS, own_ns);
    pipeline_count(bts->pipeline, COUNTER_OVERHEAD_NS, cost_ns);
}

static void add_burst(Bts *bts, TaskId task, const Burst *burst)
{
    /* A burst in which the thread mostly slept saw less, and its branches weigh no more for that.
     */
    double branches = (double)burst->branches;
    bts->usual_branches = MAX(branches, 0.9 * bts->usual_branches + 0.1 * branches);
    double weight = MAX(bts->unweighed_ns, 1) / bts->usual_branches;
    bts->unweighed_ns = 0;
    for (guint i = 0; i < burst->spans->len; i++) {
        const GArray *span = burst->spans->pdata[i];
        PerfEvent event = {.kind = EVENT_STACK, .pid = task.pid, .tid = task.tid};
        event.stack = (StackEvent){(const BranchEntry *)span->data, span->len, .weight = weight};
        live_add_stack(bts->live, &event);
    }
    pipeline_count(bts->pipeline, COUNTER_ENDED_BUFFER_FULL, burst->was_truncated);
}

static void trace_burst(Bts *bts, TaskId task)
{
    if (!bts->tracer || tracer_task(bts->tracer).tid != task.tid) {
        tracer_close(bts->tracer);
        g_autoptr(GError) refusal = NULL;
        bts->tracer = tracer_open(bts->type, task, &refusal);
        if (!bts->tracer) {
            pipeline_count(bts->pipeline, COUNTER_LOST_UNTRACEABLE, refusal->code != ESRCH);
            return;
        }
    }
    tracer_start(bts->tracer);
    g_usleep(BURST_NS / NS_PER_US);
    Burst burst = tracer_stop(bts->tracer);
    count_time(bts, burst.traced_ns);
    live_catch_up(bts->live);
    if (burst.branches > 0)
        add_burst(bts, task, &burst);
    g_ptr_array_unref(burst.spans);
}

static void bts_run(Source *source, int stop_fd)
{
    Bts *bts = (Bts *)source;
    watch_set_state(bts->watch, EVENTS_RUNNING);
    for (double rest_ns = MIN_REST_NS; live_follow(bts->live, rest_ns, stop_fd);) {
        TaskId task;
        count_time(bts, 0);
        if (bts->debt_ns == 0 && lottery_choose(bts->lottery, &task))
            trace_burst(bts, task);
        live_follow_changes(bts->live);
        double repaid_ns = bts->debt_ns / bts->overhead;
        rest_ns = CLAMP(repaid_ns, MIN_REST_NS, MAX_REST_NS) * g_random_double_range(1, 1.3);
    }
    live_catch_up(bts->live);
    count_time(bts, 0);
}

const SourceType bts_source = {
    .name = "bts",
    .open = bts_open,
    .run = bts_run,
    .close = bts_close,
};
