/*
 * The bts source. Tracing slows a thread many times over, so it comes in short bursts, on one
 * thread at a time, with pauses that keep the overhead to its share. A burst stands for the CPU
 * time since the last one, so the source weights by time.
 */
#include "collector/source.h"

#include <errno.h>

#include "base/binary_search.h"
#include "base/clock.h"
#include "base/error.h"
#include "collector/bts/event.h"
#include "collector/controller.h"
#include "collector/perf/live_session.h"
#include "collector/process/tree.h"

enum {
    BURST_NS = 500000,
    MIN_REST_NS = 2000000,
    MAX_REST_NS = 100000000,
    MIN_SCAN_GAP_NS = 30000000,
    SCAN_SPACING = 50, /* scans are at least this many times their own CPU time apart */
};

typedef struct {
    TaskId task;
    int64_t end_ns; /* the CPU time of this thread and of all before it in the list */
} BusyThread;

typedef struct {
    Source base;
    Pipeline *pipeline;
    uint32_t type;
    double overhead;
    EventSet *events;
    LiveSession *session;
    ProcessTree *tree;
    GArray *busy;             /* BusyThread, from the last scan of the tree */
    int64_t busy_ns, scan_at; /* their CPU time in all, and when to scan again */
    BtsEvent *event;          /* on the last thread that was traced, which is often the next */
    pid_t traced_tid;
    EventTotals totals;
    double unweighed_ns;   /* CPU time that no burst stands for yet */
    Controller controller; /* a burst waits until it has no debt */
    double usual_branches; /* in a burst */
} Bts;

static bool check_tracing(uint32_t type, pid_t pid, GError **error)
{
    if (type == 0) {
        fail_code(error, ENODEV, "the kernel offers no intel_bts");
        return error_add_remedy(
            error, "it needs an Intel processor on bare metal, without page-table isolation");
    }
    g_autoptr(GError) refusal = NULL;
    g_autoptr(BtsEvent) trial = bts_event_open(type, pid, &refusal);
    if (trial || refusal->code == ESRCH)
        return true;
    if (refusal->code == EACCES && kernel_number("/proc/sys/kernel/perf_event_paranoid") == 2) {
        fail_code(error, EACCES, "BTS shows kernel addresses, so it is restricted");
        return error_add_remedy(error, "run as root, or with CAP_PERFMON");
    }
    g_propagate_error(error, g_steal_pointer(&refusal));
    return false;
}

static Source *bts_open(const Target *target, Pipeline *pipeline, GError **error)
{
    uint32_t type = kernel_number(PMU_FOLDER "intel_bts/type");
    EventSet *events =
        check_tracing(type, target->pid, error) ? event_set_open(target, NULL, 0, error) : NULL;
    if (!events)
        return NULL;
    Bts *bts = g_new(Bts, 1);
    *bts = (Bts){
        .pipeline = pipeline,
        .type = type,
        .overhead = target->overhead,
        .controller = controller_new(target->overhead, 0),
        .events = events,
        .session = live_session_new(events, perf_dummy_attributes(), pipeline),
        .tree = process_tree_new(target->pid),
        .busy = g_array_new(FALSE, FALSE, sizeof(BusyThread)),
    };
    process_tree_scan(bts->tree, NULL, NULL);
    return &bts->base;
}

static void bts_close(Source *source)
{
    Bts *bts = (Bts *)source;
    bts_event_close(bts->event);
    process_tree_free(bts->tree);
    g_array_unref(bts->busy);
    live_session_free(bts->session);
    event_set_close(bts->events);
    g_free(bts);
}

static void count_time(Bts *bts, uint64_t traced_ns)
{
    EventTotals now = event_set_totals(bts->events);
    uint64_t cpu_ns = total_growth(bts->totals.cpu_ns, now.cpu_ns);
    uint64_t cost_ns = traced_ns + MIN(now.cost_ns - bts->totals.cost_ns, cpu_ns);
    uint64_t own_ns = total_growth(cost_ns, cpu_ns);
    bts->totals = now;
    /* A traced thread lives long enough for /proc to tell its mappings. */
    if (now.copy_share > MAX_COPY_PART * bts->overhead)
        event_set_set_state(bts->events, EVENTS_ONLY_CLOCKS);
    bts->unweighed_ns += (double)own_ns;
    bts->controller.budget = bts->overhead * pipeline_rate_scale(bts->pipeline);
    controller_charge(&bts->controller, (Spending){(double)own_ns, (double)cost_ns, 0});
    pipeline_count(bts->pipeline, COUNTER_CPU_NS, own_ns);
    pipeline_count(bts->pipeline, COUNTER_OVERHEAD_NS, cost_ns);
}

static void add_burst(Bts *bts, TaskId task, const BtsBurst *burst)
{
    /* If the thread slept for most of the burst, its few branches must not weigh more for that. */
    double branches = (double)burst->branches;
    bts->usual_branches = MAX(branches, 0.9 * bts->usual_branches + 0.1 * branches);
    double weight = MAX(bts->unweighed_ns, 1) / bts->usual_branches;
    bts->unweighed_ns = 0;
    for (guint i = 0; i < burst->spans->len; i++) {
        const GArray *span = burst->spans->pdata[i];
        PerfEvent event = {.kind = EVENT_STACK, .pid = task.pid, .tid = task.tid};
        event.stack = (StackEvent){(const BranchEntry *)span->data, span->len, .weight = weight};
        live_session_add_stack(bts->session, &event);
    }
    pipeline_count(bts->pipeline, COUNTER_ENDED_BUFFER_FULL, burst->was_truncated);
}

static void trace_burst(Bts *bts, TaskId task)
{
    if (!bts->event || bts->traced_tid != task.tid) {
        bts_event_close(bts->event);
        g_autoptr(GError) refusal = NULL;
        bts->event = bts_event_open(bts->type, bts->traced_tid = task.tid, &refusal);
        if (!bts->event) {
            pipeline_count(bts->pipeline, COUNTER_LOST_UNTRACEABLE, refusal->code != ESRCH);
            return;
        }
    }
    BtsBurst burst = bts_event_trace(bts->event, BURST_NS);
    count_time(bts, burst.traced_ns);
    live_session_catch_up(bts->session);
    if (burst.branches > 0)
        add_burst(bts, task, &burst);
    g_ptr_array_unref(burst.spans);
}

static void add_busy_thread(void *context, TaskId task, const TaskTimes *times G_GNUC_UNUSED,
                            int64_t used_ns)
{
    Bts *bts = context;
    bts->busy_ns += used_ns;
    g_array_append_vals(bts->busy, &(BusyThread){task, bts->busy_ns}, 1);
}

/* At random, in proportion to recent CPU time. Returns false if no thread has been running. */
static bool choose_thread(Bts *bts, TaskId *task)
{
    if (clock_now() >= bts->scan_at) {
        int64_t start_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
        g_array_set_size(bts->busy, 0);
        bts->busy_ns = 0;
        process_tree_scan(bts->tree, add_busy_thread, bts);
        int64_t took_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - start_ns;
        bts->scan_at = clock_now() + MAX(MIN_SCAN_GAP_NS, took_ns * SCAN_SPACING);
    }
    const BusyThread *busy = (BusyThread *)bts->busy->data;
    int64_t drawn_ns = (int64_t)(g_random_double() * (double)bts->busy_ns);
    size_t chosen = FIRST_INDEX(i, bts->busy->len, drawn_ns < busy[i].end_ns);
    if (chosen < bts->busy->len)
        *task = busy[chosen].task;
    return chosen < bts->busy->len;
}

static void bts_run(Source *source, int stop_fd)
{
    Bts *bts = (Bts *)source;
    event_set_set_state(bts->events, EVENTS_RUNNING);
    for (double rest_ns = MIN_REST_NS; live_session_follow(bts->session, rest_ns, stop_fd);) {
        TaskId task;
        count_time(bts, 0);
        if (bts->controller.debt_ns <= 0 && choose_thread(bts, &task))
            trace_burst(bts, task);
        live_session_follow_changes(bts->session);
        double repaid_ns = bts->controller.debt_ns / bts->controller.budget;
        rest_ns = CLAMP(repaid_ns, MIN_REST_NS, MAX_REST_NS) * g_random_double_range(1, 1.3);
    }
    live_session_catch_up(bts->session);
    count_time(bts, 0);
}

const SourceType bts_source = {
    .name = "bts",
    .open = bts_open,
    .run = bts_run,
    .close = bts_close,
};
