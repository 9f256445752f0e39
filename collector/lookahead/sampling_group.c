#include "collector/lookahead/sampling_group.h"

#include "base/clock.h"

enum {
    INTERRUPTS_PER_UPDATE = 1, /* to read the timer of a running thread */
    INTERRUPTS_PER_PAUSE = 2,
    INTERRUPTS_PER_BURST = 6,
    PERIODS_PER_BURST = 4, /* for each thread, since a closed timer forgets how far it had run */
    BURST_RETRY_NS = 2000000000,
    /* Updates are most of what a quiet daemon does, so it spaces them out. */
    SHARED_INTERVAL_FACTOR = 5,
    IDLE_INTERVAL_NS = 1000000000,
    INTERVAL_NS_PER_TIMER = 20000000,
    MAX_TIMERS_COUNTED = 500,
};

struct SamplingGroup {
    GroupConfig config;
    Controller controller;
    uint32_t number;
    const volatile Account *account;
    TimerSet *timers;
    bool is_running;
    bool has_bursts, is_closed;
    bool lacks_timers; /* some could not be opened again, so all are tried once more */
    int64_t bursts_barred_until_ns;
    int64_t paused_ns;        /* just before this run */
    int64_t since_ns, due_ns; /* the run or pause that is under way */
    Account totals;           /* at the last update */
    Activity last;
};

SamplingGroup *sampling_group_new(const GroupConfig *config, uint32_t account)
{
    SamplingGroup *group = g_new0(SamplingGroup, 1);
    group->config = *config;
    group->number = account;
    group->controller = config->steady;
    group->account = &config->context.sampler->accounts[account];
    group->timers = timer_set_new(config->context);
    return group;
}

void sampling_group_free(SamplingGroup *group)
{
    if (!group)
        return;
    timer_set_free(group->timers);
    g_free(group);
}

static struct perf_event_attr trigger(const SamplingGroup *group)
{
    const GroupConfig *config = &group->config;
    struct perf_event_attr event =
        config->has_counter ? config->counter.event : timer_clock(group->controller.period_ns);
    if (config->is_shared || !config->has_counter)
        event.sample_period = period_for_account(event.sample_period, group->number);
    return event;
}

bool sampling_group_add(SamplingGroup *group, const void *owner, const GArray *points,
                        bool starts_at_exec, GError **error)
{
    struct perf_event_attr event = trigger(group);
    event.enable_on_exec = starts_at_exec;
    return timer_set_add(group->timers, owner, points, event, error);
}

TimerSet *sampling_group_timers(const SamplingGroup *group)
{
    return group->timers;
}

bool sampling_group_wants_dummies(const SamplingGroup *group)
{
    return timer_set_is_inherited(group->timers) && !group->has_bursts;
}

static void set_running(SamplingGroup *group, bool is_running)
{
    group->is_running = is_running;
    timer_set_run(group->timers, is_running);
}

static void follow_counter(SamplingGroup *group, uint64_t events, Activity *activity)
{
    uint64_t before = trigger(group).sample_period;
    hardware_counter_aim(&group->config.counter, group->controller.period_ns, events,
                         activity->cpu_ns);
    if (trigger(group).sample_period != before)
        timer_set_change_period(group->timers, trigger(group).sample_period);
    /* The controller assumes the ticks of a clock, but a counter interrupts only to sample. */
    activity->other_interrupts +=
        activity->samples - activity->cpu_ns / group->controller.period_ns;
}

/* Counts the run that ends now. */
static Activity end_run(SamplingGroup *group)
{
    Account now = *group->account, then = group->totals;
    TimerTotals totals = timer_set_take_totals(group->timers);
    int64_t now_ns = clock_now();
    Activity activity = {
        .wall_ns = MAX(now_ns - group->since_ns, 1),
        .paused_ns = group->paused_ns,
        .cpu_ns = totals.cpu_ns,
        .switches = totals.switches,
        .samples = now.samples - then.samples,
        .run_ns = now.run_ns - then.run_ns,
    };
    double running_threads = activity.cpu_ns / activity.wall_ns;
    int per_pause = group->has_bursts ? INTERRUPTS_PER_BURST : INTERRUPTS_PER_PAUSE;
    activity.other_interrupts =
        now.wakeups - then.wakeups + now.ignored_ticks - then.ignored_ticks +
        running_threads * (INTERRUPTS_PER_UPDATE + (group->paused_ns > 0) * per_pause);
    if (group->config.has_counter)
        follow_counter(group, totals.events, &activity);

    Pipeline *pipeline = group->config.pipeline;
    const Controller *controller = &group->controller;
    double cost_ns = controller_cost_ns(controller, &activity) +
                     controller_paused_cost_ns(controller, &activity);
    pipeline_count(pipeline, COUNTER_CPU_NS,
                   MAX(activity.cpu_ns - cost_ns + activity_paused_cpu_ns(&activity), 0));
    pipeline_count(pipeline, COUNTER_OVERHEAD_NS, cost_ns);
    pipeline_count(pipeline, COUNTER_LOST_OVERFLOW, now.dropped - then.dropped);
    pipeline_count(pipeline, COUNTER_LONG_SAMPLES, now.overlong - then.overlong);
    group->totals = now;
    group->paused_ns = 0;
    group->since_ns = now_ns;
    return activity;
}

static void plan_run(SamplingGroup *group)
{
    double interval_ns = controller_interval_ns(&group->controller);
    if (group->config.is_shared) {
        bool is_idle = group->last.wall_ns > 0 && group->last.samples == 0 && !group->has_bursts;
        interval_ns = is_idle ? IDLE_INTERVAL_NS : interval_ns * SHARED_INTERVAL_FACTOR;
        interval_ns = MAX(interval_ns, group->controller.duty * INTERVAL_NS_PER_TIMER *
                                           MIN(timer_set_size(group->timers), MAX_TIMERS_COUNTED));
    }
    if (group->has_bursts) {
        double running_threads = MAX(group->last.cpu_ns / group->last.wall_ns, 1);
        interval_ns = MAX(interval_ns, PERIODS_PER_BURST * group->controller.period_ns *
                                           timer_set_size(group->timers) / running_threads);
    }
    group->due_ns = group->since_ns + (int64_t)(interval_ns * g_random_double_range(0.7, 1.3));
}

void sampling_group_start(SamplingGroup *group, bool starts_at_exec)
{
    group->since_ns = clock_now();
    group->is_running = true;
    if (!starts_at_exec)
        set_running(group, true);
    plan_run(group);
}

static void set_bursts(SamplingGroup *group, bool has_bursts)
{
    const Controller *model = has_bursts ? &group->config.bursts : &group->config.steady;
    group->has_bursts = has_bursts;
    group->controller.period_ns = model->period_ns;
    group->controller.costs = model->costs;
}

static bool may_begin_bursts(SamplingGroup *group)
{
    if (group->config.has_counter || group->since_ns < group->bursts_barred_until_ns)
        return false;
    group->bursts_barred_until_ns = group->since_ns + BURST_RETRY_NS;
    return timer_set_can_close(group->timers);
}

static void resume_timers(SamplingGroup *group)
{
    if (group->is_closed) {
        set_bursts(group, group->has_bursts && timer_set_can_close(group->timers));
        group->lacks_timers =
            !timer_set_open_again(group->timers, trigger(group), group->has_bursts);
    }
    group->paused_ns = clock_now() - group->since_ns;
    group->since_ns += group->paused_ns;
    set_running(group, true);
    plan_run(group);
}

static void pause_timers(SamplingGroup *group, double pause_ns)
{
    bool had_bursts = group->has_bursts;
    set_bursts(group, controller_wants_bursts(&group->config.steady, &group->last, had_bursts) &&
                          (had_bursts || may_begin_bursts(group)));
    set_running(group, false);
    group->is_closed = had_bursts || group->has_bursts || group->lacks_timers;
    if (group->is_closed)
        timer_set_close(group->timers);
    group->due_ns = group->since_ns + (int64_t)pause_ns;
}

int64_t sampling_group_pace(SamplingGroup *group)
{
    if (clock_now() < group->due_ns)
        return group->due_ns;
    if (!group->is_running) {
        resume_timers(group);
        return group->due_ns;
    }
    group->last = end_run(group);
    group->controller.share =
        group->config.steady.share * pipeline_rate_scale(group->config.pipeline);
    double pause_ns = controller_update(&group->controller, &group->last);
    if (pause_ns > 0 || group->has_bursts || group->lacks_timers)
        pause_timers(group, pause_ns);
    else
        plan_run(group);
    return group->due_ns;
}

void sampling_group_stop(SamplingGroup *group)
{
    if (group->is_running) {
        end_run(group);
    } else {
        /* A pause's CPU time is estimated from the run after it. Here the last must do. */
        group->last.paused_ns = clock_now() - group->since_ns;
        pipeline_count(group->config.pipeline, COUNTER_CPU_NS,
                       activity_paused_cpu_ns(&group->last));
    }
    set_running(group, false);
}

TraceWorth sampling_group_weigh(SamplingGroup *group, const Trace *trace)
{
    GroupConfig *config = &group->config;
    double duty = group->controller.duty;
    if (config->has_counter && config->counter.counts_branches)
        return (TraceWorth){.executions =
                                hardware_counter_executions(&config->counter, trace) / duty};
    /* An early tick stands for a whole period. */
    if (period_is_early(trace->period_ns))
        return (TraceWorth){.cpu_ns = config->bursts.period_ns / duty};
    double periods = timer_set_weigh_tick(group->timers, (pid_t)trace->tid);
    return (TraceWorth){.cpu_ns = periods * (double)trace->period_ns / duty};
}
