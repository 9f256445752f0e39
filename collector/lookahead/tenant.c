#include "collector/lookahead/tenant.h"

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

struct Tenant {
    Terms terms;
    Controller controller;
    uint32_t number;
    volatile Account *account;
    TimerSet *timers;
    bool is_running;
    bool has_bursts, is_closed;
    bool lacks_timers; /* some could not be opened again, so all are tried once more */
    int64_t bursts_barred_until_ns;
    int64_t paused_ns;        /* just before this run */
    int64_t since_ns, due_ns; /* the run or pause that is under way */
    Account totals;           /* at the last update */
    uint64_t lost_deferrals;
    Activity last;
};

Tenant *tenant_new(const Terms *terms, uint32_t account)
{
    Tenant *tenant = g_new0(Tenant, 1);
    tenant->terms = *terms;
    tenant->number = account;
    tenant->controller = terms->steady;
    tenant->account = &program_control(terms->program)->accounts[account];
    tenant->timers = timer_set_new(terms->means);
    return tenant;
}

void tenant_free(Tenant *tenant)
{
    if (!tenant)
        return;
    timer_set_free(tenant->timers);
    g_free(tenant);
}

static struct perf_event_attr trigger(const Tenant *tenant)
{
    const Terms *terms = &tenant->terms;
    struct perf_event_attr event =
        terms->has_counter ? terms->counter.event : timer_clock(tenant->controller.period_ns);
    if (terms->is_shared || !terms->has_counter)
        event.sample_period = period_for_account(event.sample_period, tenant->number);
    return event;
}

bool tenant_add(Tenant *tenant, const void *owner, const GArray *sites, bool starts_at_exec,
                GError **error)
{
    struct perf_event_attr event = trigger(tenant);
    event.enable_on_exec = starts_at_exec;
    return timer_set_add(tenant->timers, owner, sites, event, error);
}

void tenant_remove(Tenant *tenant, const void *owner)
{
    timer_set_remove(tenant->timers, owner);
}

size_t tenant_timer_count(const Tenant *tenant)
{
    return timer_set_size(tenant->timers);
}

bool tenant_wants_anchors(const Tenant *tenant)
{
    return timer_set_is_inherited(tenant->timers) && !tenant->has_bursts;
}

static void set_running(Tenant *tenant, bool is_running)
{
    tenant->is_running = is_running;
    timer_set_run(tenant->timers, is_running);
}

static void follow_counter(Tenant *tenant, uint64_t events, Activity *activity)
{
    uint64_t before = trigger(tenant).sample_period;
    hardware_counter_aim(&tenant->terms.counter, tenant->controller.period_ns, events,
                         activity->cpu_ns);
    if (trigger(tenant).sample_period != before)
        timer_set_change_period(tenant->timers, trigger(tenant).sample_period);
    /* The controller assumes the ticks of a clock, but a counter interrupts only to sample. */
    activity->other_interrupts +=
        activity->samples - activity->cpu_ns / tenant->controller.period_ns;
}

static uint64_t deferrals_missing(const Account *account)
{
    return account->deferred - MIN(account->resumed, account->deferred);
}

/* One that is missing at only one reading may be under way. */
static void count_lost_deferrals(Tenant *tenant, const Account *now)
{
    uint64_t lost = MIN(deferrals_missing(now), deferrals_missing(&tenant->totals));
    lost = MAX(lost, tenant->lost_deferrals);
    pipeline_count(tenant->terms.pipeline, COUNTER_LOST_DEFERRED, lost - tenant->lost_deferrals);
    tenant->lost_deferrals = lost;
}

/* Counts the run that ends now. */
static Activity end_run(Tenant *tenant)
{
    Account now = *tenant->account, then = tenant->totals;
    TimerTotals totals = timer_set_take_totals(tenant->timers);
    int64_t now_ns = clock_now();
    Activity activity = {
        .wall_ns = MAX(now_ns - tenant->since_ns, 1),
        .paused_ns = tenant->paused_ns,
        .cpu_ns = totals.cpu_ns,
        .switches = totals.switches,
        .samples = now.samples - then.samples,
        .run_ns = now.run_ns - then.run_ns,
    };
    double running_threads = activity.cpu_ns / activity.wall_ns;
    int per_pause = tenant->has_bursts ? INTERRUPTS_PER_BURST : INTERRUPTS_PER_PAUSE;
    activity.other_interrupts =
        now.wakeups - then.wakeups + now.ignored_ticks - then.ignored_ticks +
        running_threads * (INTERRUPTS_PER_UPDATE + (tenant->paused_ns > 0) * per_pause);
    if (tenant->terms.has_counter)
        follow_counter(tenant, totals.events, &activity);

    Pipeline *pipeline = tenant->terms.pipeline;
    const Controller *controller = &tenant->controller;
    double cost_ns = controller_cost_ns(controller, &activity) +
                     controller_paused_cost_ns(controller, &activity);
    pipeline_count(pipeline, COUNTER_CPU_NS,
                   MAX(activity.cpu_ns - cost_ns + activity_paused_cpu_ns(&activity), 0));
    pipeline_count(pipeline, COUNTER_OVERHEAD_NS, cost_ns);
    pipeline_count(pipeline, COUNTER_LOST_OVERFLOW, now.dropped - then.dropped);
    pipeline_count(pipeline, COUNTER_LONG_SAMPLES, now.overlong - then.overlong);
    count_lost_deferrals(tenant, &now);
    tenant->totals = now;
    tenant->paused_ns = 0;
    tenant->since_ns = now_ns;
    return activity;
}

static void plan_run(Tenant *tenant)
{
    double interval_ns = controller_interval_ns(&tenant->controller);
    if (tenant->terms.is_shared) {
        bool is_idle = tenant->last.wall_ns > 0 && tenant->last.samples == 0 && !tenant->has_bursts;
        interval_ns = is_idle ? IDLE_INTERVAL_NS : interval_ns * SHARED_INTERVAL_FACTOR;
        interval_ns = MAX(interval_ns, tenant->controller.duty * INTERVAL_NS_PER_TIMER *
                                           MIN(tenant_timer_count(tenant), MAX_TIMERS_COUNTED));
    }
    if (tenant->has_bursts) {
        double running_threads = MAX(tenant->last.cpu_ns / tenant->last.wall_ns, 1);
        interval_ns = MAX(interval_ns, PERIODS_PER_BURST * tenant->controller.period_ns *
                                           tenant_timer_count(tenant) / running_threads);
    }
    tenant->due_ns = tenant->since_ns + (int64_t)(interval_ns * g_random_double_range(0.7, 1.3));
}

void tenant_start(Tenant *tenant, bool starts_at_exec)
{
    tenant->since_ns = clock_now();
    tenant->is_running = true;
    if (!starts_at_exec)
        set_running(tenant, true);
    plan_run(tenant);
}

static void set_bursts(Tenant *tenant, bool has_bursts)
{
    const Controller *model = has_bursts ? &tenant->terms.bursts : &tenant->terms.steady;
    tenant->has_bursts = has_bursts;
    tenant->controller.period_ns = model->period_ns;
    tenant->controller.costs = model->costs;
}

static bool may_begin_bursts(Tenant *tenant)
{
    if (tenant->terms.has_counter || tenant->since_ns < tenant->bursts_barred_until_ns)
        return false;
    tenant->bursts_barred_until_ns = tenant->since_ns + BURST_RETRY_NS;
    return timer_set_can_close(tenant->timers);
}

static void resume_timers(Tenant *tenant)
{
    if (tenant->is_closed) {
        set_bursts(tenant, tenant->has_bursts && timer_set_can_close(tenant->timers));
        tenant->lacks_timers =
            !timer_set_open_again(tenant->timers, trigger(tenant), tenant->has_bursts);
    }
    tenant->paused_ns = clock_now() - tenant->since_ns;
    tenant->since_ns += tenant->paused_ns;
    set_running(tenant, true);
    plan_run(tenant);
}

static void pause_timers(Tenant *tenant, double pause_ns)
{
    bool had_bursts = tenant->has_bursts;
    set_bursts(tenant, controller_wants_bursts(&tenant->terms.steady, &tenant->last, had_bursts) &&
                           (had_bursts || may_begin_bursts(tenant)));
    set_running(tenant, false);
    tenant->is_closed = had_bursts || tenant->has_bursts || tenant->lacks_timers;
    if (tenant->is_closed)
        timer_set_close(tenant->timers);
    tenant->due_ns = tenant->since_ns + (int64_t)pause_ns;
}

int64_t tenant_pace(Tenant *tenant)
{
    if (clock_now() < tenant->due_ns)
        return tenant->due_ns;
    if (!tenant->is_running) {
        resume_timers(tenant);
        return tenant->due_ns;
    }
    tenant->last = end_run(tenant);
    tenant->controller.share =
        tenant->terms.steady.share * pipeline_rate_scale(tenant->terms.pipeline);
    double pause_ns = controller_update(&tenant->controller, &tenant->last);
    if (pause_ns > 0 || tenant->has_bursts || tenant->lacks_timers)
        pause_timers(tenant, pause_ns);
    else
        plan_run(tenant);
    return tenant->due_ns;
}

void tenant_stop(Tenant *tenant)
{
    if (tenant->is_running) {
        end_run(tenant);
    } else {
        /* No run follows this pause, so the one before must stand for it. */
        tenant->last.paused_ns = clock_now() - tenant->since_ns;
        pipeline_count(tenant->terms.pipeline, COUNTER_CPU_NS,
                       activity_paused_cpu_ns(&tenant->last));
    }
    set_running(tenant, false);
}

TraceWorth tenant_weigh(Tenant *tenant, const Trace *trace)
{
    Terms *terms = &tenant->terms;
    double duty = tenant->controller.duty;
    if (terms->has_counter && terms->counter.counts_branches)
        return (TraceWorth){.executions =
                                hardware_counter_executions(&terms->counter, trace) / duty};
    /* An early tick stands for a whole period. */
    if (period_is_early(trace->period_ns))
        return (TraceWorth){.cpu_ns = terms->bursts.period_ns / duty};
    double periods = timer_set_weigh_tick(tenant->timers, (pid_t)trace->tid);
    return (TraceWorth){.cpu_ns = periods * (double)trace->period_ns / duty};
}
