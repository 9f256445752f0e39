/*
 * The lookahead source. Timers on the targets run the BPF program (sampler.bpf.c). This thread
 * reads the traces from its ring, and starts and stops the timers to hold the overhead.
 */
#include "collector/source.h"

#include <bpf/libbpf.h>
#include <poll.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "collector/lookahead/calibration.h"
#include "collector/lookahead/preemptors.h"
#include "collector/lookahead/sampling_group.h"
#include "collector/perf/pmu.h"
#include "collector/process/procfs.h"
#include "collector/process/tree.h"
#include "collector/trace_resolver.h"

#define TARGETS_CHECK_NS (500 * NS_PER_MS)
/* The kernel keeps a thread's empty list of events, and still visits it at each switch. */
#define COST_LEFT_BY_CLOSED_TIMER 0.25

G_STATIC_ASSERT((int)MAX_ACCOUNTS == (int)ACCOUNTS);

typedef struct {
    Source base;
    GroupConfig config;
    struct ring_buffer *ring;
    TraceResolver *resolver;
    SamplingGroup *groups[ACCOUNTS]; /* NULL until the account is used */
    Preemptors *preemptors;
    pid_t root;            /* of the process tree that is sampled, if there is no target set */
    uint64_t child_faults; /* the page faults of that tree's ended children, at the start */
    bool starts_at_exec, has_complained;
    TargetSet *targets;
    GPtrArray *members;       /* of the target set, as last followed */
    GHashTable *sampled_pids; /* in that tree, until there are too many for bursts */
    GHashTable *deferred;     /* DeferredTrace by thread, while the ring is being read */
} Lookahead;

/* It waits for a retry to take its place; see deferral.bpf.h. */
typedef struct {
    Trace *trace;
    TraceWorth worth;
} DeferredTrace;

/* Passes on the thread's deferred trace, if it has one, or `retry` in its place. */
static void end_deferral(Lookahead *source, uint32_t tid, const Trace *retry)
{
    g_autofree DeferredTrace *deferred =
        g_hash_table_lookup(source->deferred, GUINT_TO_POINTER(tid));
    if (!deferred)
        return;
    g_hash_table_remove(source->deferred, GUINT_TO_POINTER(tid));
    trace_resolver_add(source->resolver, retry ?: deferred->trace, deferred->worth);
    g_free(deferred->trace);
}

static int take_trace(void *context, void *data, size_t size)
{
    Lookahead *source = context;
    const GroupConfig *config = &source->config;
    const Trace *trace = data;
    end_deferral(source, trace->tid, trace->attempt == ATTEMPT_RETRY ? trace : NULL);
    if (trace->attempt == ATTEMPT_RETRY)
        return 0;
    SamplingGroup *group = source->groups[account_of_period(trace->period_ns, config->is_shared)];
    if (group && sampling_group_wants_dummies(group)) {
        dummy_events_add(config->context.dummies, trace->pid); /* the likeliest to start others */
        dummy_events_add(config->context.dummies, trace->tid);
    }
    if (!source->targets && g_hash_table_size(source->sampled_pids) <= MAX_CLOSED_THREADS)
        g_hash_table_add(source->sampled_pids, GUINT_TO_POINTER(trace->pid));
    if (trace->cpu_to_preempt && !config->has_counter)
        preemptors_start(source->preemptors, trace->cpu_to_preempt - 1);
    if (!group) {
        pipeline_count(config->pipeline, COUNTER_LOST_OTHER_EVENT, 1);
    } else if (trace->attempt == ATTEMPT_DEFERRED) {
        DeferredTrace deferred = {g_memdup2(trace, size), sampling_group_weigh(group, trace)};
        g_hash_table_insert(source->deferred, GUINT_TO_POINTER(trace->tid),
                            g_memdup2(&deferred, sizeof deferred));
    } else {
        trace_resolver_add(source->resolver, trace, sampling_group_weigh(group, trace));
    }
    return 0;
}

/* A retry follows within microseconds, so few come too late for this reading and are ignored. */
static void read_ring(Lookahead *source)
{
    ring_buffer__consume(source->ring);
    g_autoptr(GList) threads = g_hash_table_get_keys(source->deferred);
    for (const GList *each = threads; each; each = each->next)
        end_deferral(source, GPOINTER_TO_UINT(each->data), NULL);
}

static uint64_t key_file(void *sampler, int fd)
{
    return sampler_file_key(sampler, fd);
}

static void lookahead_close(Source *base)
{
    Lookahead *source = (Lookahead *)base;
    if (!source)
        return;
    for (int i = 0; i < ACCOUNTS; i++)
        sampling_group_free(source->groups[i]);
    dummy_events_free(source->config.context.dummies);
    preemptors_free(source->preemptors);
    g_ptr_array_unref(source->members);
    g_hash_table_unref(source->sampled_pids);
    g_hash_table_unref(source->deferred);
    ring_buffer__free(source->ring);
    trace_resolver_free(source->resolver);
    sampler_free(source->config.context.sampler);
    g_free(source);
}

/* A counter is never the default: its NMIs, if long, make the kernel lower a host-wide limit. */
static bool choose_trigger(GroupConfig *config, const char *event, GError **error)
{
    config->has_counter = event && g_ascii_strcasecmp(event, TIMER_EVENT) != 0;
    return !config->has_counter || hardware_counter_find(event, &config->counter, error);
}

static bool start_controller(GroupConfig *config, double overhead, GError **error)
{
    TimerCosts costs = {.tick_ns = config->counter.tick_ns};
    if (!config->has_counter && !calibrate_tick(&costs.tick_ns, error))
        return false;
    /* No round number, so that it cannot keep in step with a program that follows the clock. */
    double period_ns =
        controller_period_ns(overhead, costs.tick_ns) * g_random_double_range(1, 1.02);
    hardware_counter_aim(&config->counter, period_ns, 0, 0);
    ClockSwitch measured = {0};
    if (config->has_counter ? !calibrate_switch(config->counter.event, &costs.switch_ns, error)
                            : !calibrate_clock_switch(&measured, error))
        return false;
    if (!config->has_counter)
        costs = clock_costs(measured, costs.tick_ns, period_ns);
    config->steady = controller_start(overhead, period_ns, costs);
    period_ns = controller_burst_period_ns(period_ns);
    costs = clock_costs(measured, costs.tick_ns, period_ns);
    costs.paused_switch_ns *= COST_LEFT_BY_CLOSED_TIMER;
    config->bursts = controller_start(overhead, period_ns, costs);
    return true;
}

static bool list_points(void *context, const void *owner, GArray *points)
{
    const Lookahead *source = context;
    if (source->targets) {
        g_autoptr(GArray) own = attach_points_of_member(owner);
        g_array_append_vals(points, own->data, own->len);
        return true;
    }
    uint64_t child_faults = 0;
    g_autoptr(GArray) threads = process_tree_survey(source->root, &child_faults);
    g_autoptr(GArray) all = attach_points_of_threads(ATTACH_TREE, g_array_ref(threads));
    g_array_append_vals(points, all->data, all->len);
    /*
     * A process that has ended may have left orphans, which the tree no longer reaches. It shows in
     * its parent's count of children's faults. With SIGCHLD ignored that count stays 0, so we also
     * check that each process that was sampled is still there.
     */
    guint found = 0;
    for (guint i = 0; i < threads->len; i++)
        found += g_hash_table_contains(source->sampled_pids,
                                       GINT_TO_POINTER(g_array_index(threads, pid_t, i)));
    return child_faults == source->child_faults && found == g_hash_table_size(source->sampled_pids);
}

static void report_failure(void *context, const void *owner, const GError *error)
{
    Lookahead *source = context;
    pipeline_count(source->config.pipeline, COUNTER_CUT_NO_EVENT, 1);
    if (source->targets)
        target_member_refuse((TargetMember *)owner, error);
    else if (!source->has_complained)
        log_line("some threads are not sampled: %s", error->message);
    source->has_complained = true;
}

static bool watch_tree(Lookahead *source, const Target *target, GError **error)
{
    /* Listed before any timer exists, or a thread that inherited one would get a second. */
    g_autoptr(GArray) points = attach_points_of_threads(
        ATTACH_TREE, process_tree_survey(target->pid, &source->child_faults));
    source->root = target->pid;
    SamplingGroup *group = source->groups[0] = sampling_group_new(&source->config, 0);
    return sampling_group_add(group, NULL, points, target->before_exec, error) &&
           (timer_set_size(sampling_group_timers(group)) > 0 ||
            fail(error, "process %d has ended", target->pid));
}

static void describe(Source *base, const GroupConfig *config)
{
    const TimerCosts *costs = &config->steady.costs;
    g_autofree char *event =
        config->has_counter ? pmu_describe_event(&config->counter.event) : g_strdup("a timer");
    base->weights_by_count = config->has_counter && config->counter.counts_branches;
    base->verified_instructions = config->context.sampler->verified_instructions;
    g_snprintf(base->description, sizeof base->description,
               "on %s, with the %s; a tick costs %.1f us, and a context switch %.1f us more", event,
               config->context.sampler->loop == LOOP_MAY_GOTO ? "may_goto loop" : "bounded loop",
               costs->tick_ns / NS_PER_US, costs->switch_ns / NS_PER_US);
}

static Source *lookahead_open(const Target *target, Pipeline *pipeline, GError **error)
{
    Lookahead *source = g_new0(Lookahead, 1);
    GroupConfig *config = &source->config;
    config->pipeline = pipeline;
    config->is_shared = target->set != NULL;
    source->starts_at_exec = target->before_exec;
    source->targets = target->set;
    source->members = g_ptr_array_new();
    source->sampled_pids = g_hash_table_new(NULL, NULL);
    source->deferred = g_hash_table_new(NULL, NULL);
    Sampler *sampler = sampler_load(config->is_shared, error);
    config->context =
        (TimerContext){sampler, dummy_events_new(), list_points, report_failure, source};
    source->preemptors = preemptors_new(sampler);
    if (sampler && choose_trigger(config, target->event, error) &&
        start_controller(config, target->overhead, error) &&
        (target->set || watch_tree(source, target, error))) {
        source->ring = ring_buffer__new(sampler->traces_fd, take_trace, source, NULL);
        if (source->ring) {
            source->resolver =
                trace_resolver_new(pipeline, sampler->code_cache_fd, key_file, sampler);
            describe(&source->base, config);
            return &source->base;
        }
        fail_errno(error, errno, "cannot map the ring of samples");
    }
    lookahead_close((Source *)source);
    return NULL;
}

static void member_added(void *context, TargetMember *member)
{
    Lookahead *source = context;
    SamplingGroup **group = &source->groups[member->account];
    if (!*group) {
        *group = sampling_group_new(&source->config, member->account);
        sampling_group_start(*group, false);
    }
    g_autoptr(GArray) points = attach_points_of_member(member);
    g_autoptr(GError) error = NULL;
    if (!sampling_group_add(*group, member, points, false, &error))
        target_member_refuse(member, error);
}

static void member_removed(void *context, TargetMember *member)
{
    Lookahead *source = context;
    timer_set_remove(sampling_group_timers(source->groups[member->account]), member);
}

/* Returns when there is next something to do. */
static int64_t pace(Lookahead *source)
{
    if (source->targets)
        target_set_follow(source->targets, &source->members, member_removed, member_added, source);
    else if (sampling_group_wants_dummies(source->groups[0]))
        dummy_events_survey(source->config.context.dummies, source->root);
    int64_t next_ns = clock_now() + TARGETS_CHECK_NS;
    for (int i = 0; i < ACCOUNTS; i++) {
        int64_t due_ns = source->groups[i] ? sampling_group_pace(source->groups[i]) : next_ns;
        next_ns = MIN(next_ns, due_ns);
    }
    preemptors_close_breakpoints(source->preemptors);
    return next_ns;
}

static void lookahead_run(Source *base, int stop_fd)
{
    Lookahead *source = (Lookahead *)base;
    struct pollfd waits[] = {{stop_fd, POLLIN, 0},
                             {source->config.context.sampler->traces_fd, POLLIN, 0}};
    if (!source->targets)
        sampling_group_start(source->groups[0], source->starts_at_exec);
    while (!waits[0].revents) {
        int64_t left_ns = pace(source) - clock_now();
        struct timespec timeout = clock_timespec(MAX(left_ns, 0));
        ppoll(waits, G_N_ELEMENTS(waits), &timeout, NULL);
        read_ring(source);
    }
    for (int i = 0; i < ACCOUNTS; i++)
        if (source->groups[i])
            sampling_group_stop(source->groups[i]);
    read_ring(source);
}

const SourceType lookahead_source = {
    .name = "lookahead",
    .follows_target_sets = true,
    .takes_event = true,
    .open = lookahead_open,
    .run = lookahead_run,
    .close = lookahead_close,
};
