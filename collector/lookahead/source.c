/*
 * The lookahead source. Timers on each CPU run the BPF program (sampler.bpf.c). This thread reads
 * the traces from its ring, and sets the rate of sampling to hold the overhead.
 */
#include "collector/source.h"

#include <bpf/libbpf.h>
#include <poll.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "collector/lookahead/calibration.h"
#include "collector/lookahead/cpu_timers.h"
#include "collector/lookahead/filter.h"
#include "collector/lookahead/preemptors.h"
#include "collector/lookahead/rates.h"
#include "collector/perf/pmu.h"
#include "collector/trace_resolver.h"

/* Updates come quickly at first, so that a short recording spends its budget too. */
#define FIRST_UPDATE_NS (20 * NS_PER_MS)
#define LONGEST_UPDATE_NS (400 * NS_PER_MS)

typedef struct {
    Source base;
    Pipeline *pipeline;
    Sampler *sampler;
    HardwareCounter *counter; /* NULL, or what triggers samples in place of the timers */
    CpuTimers *timers;
    Calibration calibration;
    Rates *rates;
    struct ring_buffer *ring;
    TraceResolver *resolver;
    Preemptors *preemptors;
    TargetSet *targets;   /* NULL for a process tree */
    GPtrArray *members;   /* of the target set, as last followed */
    GHashTable *deferred; /* by thread: a Trace that waits for its retry; see deferral.bpf.h */
    bool has_complained;
} Lookahead;

static TraceWorth worth_of(const Lookahead *source, const Trace *trace)
{
    if (source->counter && source->counter->counts_branches)
        return (TraceWorth){.executions = hardware_counter_executions(source->counter, trace)};
    return (TraceWorth){.cpu_ns = (double)trace->period_ns};
}

/* Passes on the thread's deferred trace, if it has one, or `retry` in its place. */
static void end_deferral(Lookahead *source, uint32_t tid, const Trace *retry)
{
    g_autofree Trace *deferred = g_hash_table_lookup(source->deferred, GUINT_TO_POINTER(tid));
    if (g_hash_table_remove(source->deferred, GUINT_TO_POINTER(tid)))
        trace_resolver_add(source->resolver, retry ?: deferred, worth_of(source, deferred));
}

static int take_trace(void *context, void *data, size_t size)
{
    Lookahead *source = context;
    const Trace *trace = data;
    end_deferral(source, trace->tid, trace->attempt == ATTEMPT_RETRY ? trace : NULL);
    if (trace->cpu_to_preempt && !source->counter)
        preemptors_start(source->preemptors, trace->cpu_to_preempt - 1);
    if (trace->attempt == ATTEMPT_DEFERRED)
        g_hash_table_insert(source->deferred, GUINT_TO_POINTER(trace->tid), g_memdup2(trace, size));
    else if (trace->attempt == ATTEMPT_ONLY)
        trace_resolver_add(source->resolver, trace, worth_of(source, trace));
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
    cpu_timers_free(source->timers);
    rates_free(source->rates);
    preemptors_free(source->preemptors);
    g_ptr_array_unref(source->members);
    g_hash_table_unref(source->deferred);
    ring_buffer__free(source->ring);
    trace_resolver_free(source->resolver);
    sampler_free(source->sampler);
    g_free(source->counter);
    g_free(source);
}

static double tick_ns(const Lookahead *source)
{
    return MAX(source->calibration.tick_ns, source->counter ? source->counter->tick_ns : 0);
}

static void charge(Lookahead *source, const CpuState *cpus)
{
    uint64_t other_ticks = 0, counters[COUNTER_COUNT] = {0};
    for (int i = 0; i < source->sampler->cpu_count; i++)
        other_ticks += cpus[i].other_ticks;
    rates_charge(source->rates, other_ticks, pipeline_rate_scale(source->pipeline), counters);
    counters[COUNTER_CUT_MISSED_PROCESS] = sampler_take_missed_children(source->sampler);
    for (Counter counter = 0; counter < COUNTER_COUNT; counter++)
        if (counters[counter])
            pipeline_count(source->pipeline, counter, counters[counter]);
}

static bool update(Lookahead *source, GError **error)
{
    g_autofree CpuState *cpus = sampler_read_cpus(source->sampler);
    charge(source, cpus);
    if (source->targets)
        target_set_follow(source->targets, &source->members, filter_remove_member,
                          filter_add_member, source->sampler);
    /* No one pays for ticks while no target exists. But the first timers prove that they open. */
    bool is_idle = source->resolver && source->targets && source->members->len == 0 &&
                   !source->sampler->has_programs;
    bool is_aimed = cpu_timers_aim(
        source->timers, is_idle ? (Pace){0} : rates_wanted_pace(source->rates), cpus, error);
    rates_admit(source->rates, cpu_timers_period_ns(source->timers));
    preemptors_close_breakpoints(source->preemptors);
    if (!is_idle && calibration_update(&source->calibration, NULL))
        rates_set_tick(source->rates, tick_ns(source));
    return is_aimed;
}

static void describe(Lookahead *source)
{
    g_autofree char *event =
        source->counter ? pmu_describe_event(&source->counter->event) : g_strdup("a timer");
    Source *base = &source->base;
    base->weights_by_count = source->counter && source->counter->counts_branches;
    base->verified_instructions = source->sampler->verified_instructions;
    g_snprintf(base->description, sizeof base->description,
               "on %s, with the %s; a tick costs %.1f us", event,
               source->sampler->loop == LOOP_MAY_GOTO ? "may_goto loop" : "bounded loop",
               tick_ns(source) / NS_PER_US);
}

static bool start(Lookahead *source, const Target *target, GError **error)
{
    /* A counter is never the default: its long NMIs make the kernel lower a host-wide limit. */
    if (target->event && g_ascii_strcasecmp(target->event, TIMER_EVENT) != 0)
        source->counter = g_new0(HardwareCounter, 1);
    Sampler *sampler = source->sampler = sampler_load(source->counter != NULL, error);
    if (!sampler || !calibration_update(&source->calibration, error) ||
        (source->counter && !hardware_counter_find(target->event, source->counter, error)) ||
        (!target->set && !filter_add_tree(sampler, target, error)))
        return false;
    source->ring = ring_buffer__new(sampler->traces_fd, take_trace, source, NULL);
    if (!source->ring)
        return fail_errno(error, errno, "cannot map the ring of samples");
    source->preemptors = preemptors_new(sampler);
    source->rates = rates_new(sampler->accounts, target->overhead, tick_ns(source));
    source->timers = cpu_timers_new(sampler, source->counter);
    if (!update(source, error))
        return false;
    source->resolver =
        trace_resolver_new(source->pipeline, sampler->code_tables_fd, key_file, sampler);
    describe(source);
    return true;
}

static Source *lookahead_open(const Target *target, Pipeline *pipeline, GError **error)
{
    Lookahead *source = g_new(Lookahead, 1);
    *source = (Lookahead){.pipeline = pipeline,
                          .targets = target->set,
                          .members = g_ptr_array_new(),
                          .deferred = g_hash_table_new(NULL, NULL)};
    if (start(source, target, error))
        return &source->base;
    lookahead_close(&source->base);
    return NULL;
}

static void update_or_report(Lookahead *source)
{
    g_autoptr(GError) error = NULL;
    if (update(source, &error))
        return;
    pipeline_count(source->pipeline, COUNTER_CUT_NO_EVENT, 1);
    if (!source->has_complained)
        log_line("the timers cannot be replaced, so some CPUs may not be sampled: %s",
                 error->message);
    source->has_complained = true;
}

static void lookahead_run(Source *base, int stop_fd)
{
    Lookahead *source = (Lookahead *)base;
    struct pollfd waits[] = {{stop_fd, POLLIN, 0}, {source->sampler->traces_fd, POLLIN, 0}};
    int64_t interval_ns = FIRST_UPDATE_NS;
    int64_t due_ns = cpu_timers_burst_end(source->timers, clock_now() + interval_ns);
    while (!waits[0].revents) {
        int64_t left_ns = due_ns - clock_now();
        struct timespec timeout = clock_timespec(MAX(left_ns, 0));
        ppoll(waits, G_N_ELEMENTS(waits), &timeout, NULL);
        read_ring(source);
        if (clock_now() < due_ns)
            continue;
        update_or_report(source);
        interval_ns = MIN(interval_ns * 5 / 4, LONGEST_UPDATE_NS);
        due_ns = cpu_timers_burst_end(source->timers, clock_now() + interval_ns);
    }
    g_clear_pointer(&source->timers, cpu_timers_free);
    g_autofree CpuState *cpus = sampler_read_cpus(source->sampler);
    charge(source, cpus);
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
