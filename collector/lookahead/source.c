/* The lookahead source: timers on the targets run the BPF program, and we read its ring. */
#include "collector/source.h"

#include <bpf/libbpf.h>
#include <poll.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/log.h"
#include "collector/lookahead/calibration.h"
#include "collector/lookahead/nudgers.h"
#include "collector/lookahead/tenant.h"
#include "collector/perf/pmu.h"
#include "collector/process/procfs.h"
#include "collector/process/tree.h"
#include "collector/trace_resolver.h"

#define ROSTER_CHECK_NS (500 * NS_PER_MS)
/* The kernel keeps a thread's empty list of events, and still visits it at each switch. */
#define COST_LEFT_BY_CLOSED_TIMER 0.25

G_STATIC_ASSERT((int)MAX_ACCOUNTS == (int)ACCOUNTS);

typedef struct {
    Source base;
    Terms terms;
    struct ring_buffer *ring;
    TraceResolver *resolver;
    Tenant *tenants[ACCOUNTS]; /* NULL until the account is used */
    Nudgers *nudgers;          /* NULL until one is wanted */
    pid_t root;                /* where there is no roster */
    uint64_t child_faults;     /* of its tree, at the start */
    bool starts_at_exec, has_complained;
    TargetSet *roster;
    GPtrArray *subjects;      /* as last followed */
    GHashTable *sampled_pids; /* of its family, until there are too many for bursts */
} Lookahead;

static int take_trace(void *context, void *data, size_t size G_GNUC_UNUSED)
{
    Lookahead *source = context;
    const Terms *terms = &source->terms;
    const Trace *trace = data;
    Tenant *tenant = source->tenants[account_of_period(trace->period_ns, terms->is_shared)];
    if (tenant && tenant_wants_anchors(tenant)) {
        anchors_add(terms->means.anchors, trace->pid); /* the likeliest to start others */
        anchors_add(terms->means.anchors, trace->tid);
    }
    if (!source->roster && g_hash_table_size(source->sampled_pids) <= MAX_CLOSED_THREADS)
        g_hash_table_add(source->sampled_pids, GUINT_TO_POINTER(trace->pid));
    if (trace->cpu_to_nudge && !terms->has_counter) {
        source->nudgers = source->nudgers ?: nudgers_new(terms->program);
        nudgers_add(source->nudgers, trace->cpu_to_nudge - 1);
    }
    if (!tenant)
        pipeline_count(terms->pipeline, COUNTER_LOST_OTHER_EVENT, 1);
    else
        trace_resolver_add(source->resolver, trace, tenant_weigh(tenant, trace));
    return 0;
}

static uint64_t key_file(void *program, int fd)
{
    return program_file_key(program, fd);
}

static void lookahead_close(Source *base)
{
    Lookahead *source = (Lookahead *)base;
    if (!source)
        return;
    for (int i = 0; i < ACCOUNTS; i++)
        tenant_free(source->tenants[i]);
    anchors_free(source->terms.means.anchors);
    nudgers_free(source->nudgers);
    g_ptr_array_unref(source->subjects);
    g_hash_table_unref(source->sampled_pids);
    ring_buffer__free(source->ring);
    trace_resolver_free(source->resolver);
    program_free(source->terms.program);
    g_free(source);
}

/* A counter's interrupt is an NMI, and long ones make the kernel lower a limit of the whole host.
 */
static bool choose_trigger(Terms *terms, const char *event, GError **error)
{
    terms->has_counter = event && g_ascii_strcasecmp(event, TIMER_EVENT) != 0;
    return !terms->has_counter || hardware_counter_find(event, &terms->counter, error);
}

static bool start_controller(Terms *terms, double overhead, GError **error)
{
    TimerCosts costs = {.tick_ns = terms->counter.tick_ns};
    if (!terms->has_counter && !calibrate_tick(&costs.tick_ns, error))
        return false;
    /* No round number, so that it cannot keep in step with a program that follows the clock. */
    double period_ns =
        controller_period_ns(overhead, costs.tick_ns) * g_random_double_range(1, 1.02);
    hardware_counter_aim(&terms->counter, period_ns, 0, 0);
    ClockSwitch measured = {0};
    if (terms->has_counter ? !calibrate_switch(terms->counter.event, &costs.switch_ns, error)
                           : !calibrate_clock_switch(&measured, error))
        return false;
    if (!terms->has_counter)
        costs = clock_costs(measured, costs.tick_ns, period_ns);
    terms->steady = controller_start(overhead, period_ns, costs);
    period_ns = controller_burst_period_ns(period_ns);
    costs = clock_costs(measured, costs.tick_ns, period_ns);
    costs.paused_switch_ns *= COST_LEFT_BY_CLOSED_TIMER;
    terms->bursts = controller_start(overhead, period_ns, costs);
    program_control(terms->program)->time_limit_ns = SAMPLE_TIME_LIMIT_NS;
    program_control(terms->program)->is_shared = terms->is_shared;
    return true;
}

static void add_family_sites(const GArray *threads, GArray *sites)
{
    for (guint i = 0; i < threads->len; i++)
        g_array_append_vals(sites,
                            &(AttachPoint){ATTACH_TREE, g_array_index(threads, pid_t, i), -1}, 1);
}

static bool list_sites(void *context, const void *owner, GArray *sites)
{
    const Lookahead *source = context;
    if (source->roster) {
        g_autoptr(GArray) own = attach_points_of_member(owner);
        g_array_append_vals(sites, own->data, own->len);
        return true;
    }
    uint64_t child_faults = 0;
    g_autoptr(GArray) threads = process_tree_survey(source->root, &child_faults);
    add_family_sites(threads, sites);
    /* A parent that ignores its children counts no faults of theirs. */
    guint found = 0;
    for (guint i = 0; i < threads->len; i++)
        found += g_hash_table_contains(source->sampled_pids,
                                       GINT_TO_POINTER(g_array_index(threads, pid_t, i)));
    return child_faults == source->child_faults && found == g_hash_table_size(source->sampled_pids);
}

static void report_failure(void *context, const void *owner, const GError *error)
{
    Lookahead *source = context;
    pipeline_count(source->terms.pipeline, COUNTER_CUT_NO_EVENT, 1);
    if (source->roster)
        target_member_refuse((TargetMember *)owner, error);
    else if (!source->has_complained)
        log_line("some threads are not sampled: %s", error->message);
    source->has_complained = true;
}

static bool watch_family(Lookahead *source, const Target *target, GError **error)
{
    /* Listed before any timer exists, or a thread that inherited one would get a second. */
    g_autoptr(GArray) threads = target->before_exec
                                    ? process_list_threads(target->pid)
                                    : process_tree_survey(target->pid, &source->child_faults);
    g_autoptr(GArray) sites = g_array_new(FALSE, FALSE, sizeof(AttachPoint));
    add_family_sites(threads, sites);
    source->root = target->pid;
    Tenant *tenant = source->tenants[0] = tenant_new(&source->terms, 0);
    return tenant_add(tenant, NULL, sites, target->before_exec, error) &&
           (tenant_timer_count(tenant) > 0 || fail(error, "process %d has ended", target->pid));
}

static void describe(Source *base, const Terms *terms)
{
    const TimerCosts *costs = &terms->steady.costs;
    g_autofree char *event =
        terms->has_counter ? pmu_describe_event(&terms->counter.event) : g_strdup("a timer");
    base->weights_by_count = terms->has_counter && terms->counter.counts_branches;
    base->verified_instructions = program_verified_instructions(terms->program);
    g_snprintf(base->description, sizeof base->description,
               "on %s, with the %s; a tick costs %.1f us, and a context switch %.1f us more", event,
               program_loop(terms->program) == LOOP_MAY_GOTO ? "may_goto loop" : "bounded loop",
               costs->tick_ns / NS_PER_US, costs->switch_ns / NS_PER_US);
}

static Source *lookahead_open(const Target *target, Pipeline *pipeline, GError **error)
{
    Lookahead *source = g_new0(Lookahead, 1);
    Terms *terms = &source->terms;
    terms->pipeline = pipeline;
    terms->is_shared = target->set != NULL;
    source->starts_at_exec = target->before_exec;
    source->roster = target->set;
    source->subjects = g_ptr_array_new();
    source->sampled_pids = g_hash_table_new(NULL, NULL);
    terms->program = program_load(program_best_loop(), PURPOSE_SAMPLE, error);
    terms->means = (TimerMeans){terms->program, anchors_new(), list_sites, report_failure, source};
    if (terms->program && choose_trigger(terms, target->event, error) &&
        start_controller(terms, target->overhead, error) &&
        (target->set || watch_family(source, target, error))) {
        source->ring =
            ring_buffer__new(program_traces_fd(terms->program), take_trace, source, NULL);
        if (source->ring) {
            source->resolver = trace_resolver_new(pipeline, program_code_cache_fd(terms->program),
                                                  key_file, terms->program);
            describe(&source->base, terms);
            return &source->base;
        }
        fail_errno(error, errno, "cannot map the ring of samples");
    }
    lookahead_close((Source *)source);
    return NULL;
}

static void admit(Lookahead *source, TargetMember *subject)
{
    Tenant **tenant = &source->tenants[subject->account];
    if (!*tenant) {
        *tenant = tenant_new(&source->terms, subject->account);
        tenant_start(*tenant, false);
    }
    g_autoptr(GArray) sites = attach_points_of_member(subject);
    g_autoptr(GError) error = NULL;
    if (!tenant_add(*tenant, subject, sites, false, &error))
        target_member_refuse(subject, error);
}

static void follow_roster(Lookahead *source)
{
    g_autoptr(GPtrArray) before = source->subjects;
    source->subjects = target_set_members(source->roster);
    if (source->subjects == before)
        return;
    g_autoptr(GHashTable) arrivals = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < source->subjects->len; i++)
        g_hash_table_add(arrivals, source->subjects->pdata[i]);
    for (guint i = 0; i < before->len; i++) {
        const TargetMember *subject = before->pdata[i];
        if (!g_hash_table_remove(arrivals, subject))
            tenant_remove(source->tenants[subject->account], subject);
    }
    for (guint i = 0; i < source->subjects->len; i++)
        if (g_hash_table_contains(arrivals, source->subjects->pdata[i]))
            admit(source, source->subjects->pdata[i]);
}

/* Returns when there is next something to do. */
static int64_t pace(Lookahead *source)
{
    if (source->roster)
        follow_roster(source);
    else if (tenant_wants_anchors(source->tenants[0]))
        anchors_survey(source->terms.means.anchors, source->root);
    int64_t next_ns = clock_now() + ROSTER_CHECK_NS;
    for (int i = 0; i < ACCOUNTS; i++) {
        int64_t due_ns = source->tenants[i] ? tenant_pace(source->tenants[i]) : next_ns;
        next_ns = MIN(next_ns, due_ns);
    }
    return nudgers_tidy(source->nudgers, next_ns);
}

static void lookahead_run(Source *base, int stop_fd)
{
    Lookahead *source = (Lookahead *)base;
    struct pollfd waits[] = {{stop_fd, POLLIN, 0},
                             {program_traces_fd(source->terms.program), POLLIN, 0}};
    if (!source->roster)
        tenant_start(source->tenants[0], source->starts_at_exec);
    while (!waits[0].revents) {
        int64_t left_ns = pace(source) - clock_now();
        struct timespec timeout = clock_timespec(MAX(left_ns, 0));
        ppoll(waits, G_N_ELEMENTS(waits), &timeout, NULL);
        ring_buffer__consume(source->ring);
    }
    for (int i = 0; i < ACCOUNTS; i++)
        if (source->tenants[i])
            tenant_stop(source->tenants[i]);
    ring_buffer__consume(source->ring);
}

const SourceType lookahead_source = {
    .name = "lookahead",
    .follows_target_sets = true,
    .takes_event = true,
    .open = lookahead_open,
    .run = lookahead_run,
    .close = lookahead_close,
};
