#include "collector/lookahead/timer_set.h"

#include <errno.h>
#include <math.h>

#define LEAST_WEIGHT 0.01 /* in periods; a sample must weigh something */

enum {
    PERIODS_OF_BUSY_THREAD = 2,
};

typedef struct {
    Timer timer;
    const void *owner;
    AttachPoint point;
    bool is_counter;
    TimerTotals totals; /* at the last reading */
} OwnedTimer;

/*
 * A thread that runs for n periods in a burst gets floor(n) ticks, and their weights must add up to
 * n. That is known only afterwards, so the burst before stands in, which is right in the mean.
 * A busy thread's ticks share the part of a period that is left over. For any other, the early tick
 * stands for the first period, and so the next tick for only that part.
 */
typedef struct {
    bool is_busy;
    double first_weight, later_weight;
} BurstThread;

struct TimerSet {
    TimerContext context;
    GArray *timers;
    GPtrArray *owners;
    GArray *points;      /* of all owners, when they were last listed */
    GHashTable *threads; /* BurstThread by id, for the burst under way or the next */
    uint64_t period;
    bool is_running, is_inherited;
    TimerTotals unclaimed;
};

TimerSet *timer_set_new(TimerContext context)
{
    TimerSet *set = g_new0(TimerSet, 1);
    set->context = context;
    set->timers = g_array_new(FALSE, FALSE, sizeof(OwnedTimer));
    g_array_set_clear_func(set->timers, (GDestroyNotify)timer_close);
    set->owners = g_ptr_array_new();
    set->points = g_array_new(FALSE, FALSE, sizeof(AttachPoint));
    set->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return set;
}

void timer_set_free(TimerSet *set)
{
    if (!set)
        return;
    g_array_unref(set->timers);
    g_ptr_array_unref(set->owners);
    g_array_unref(set->points);
    g_hash_table_unref(set->threads);
    g_free(set);
}

static OwnedTimer *timer_at(const TimerSet *set, guint index)
{
    return &g_array_index(set->timers, OwnedTimer, index);
}

static bool add_timer(TimerSet *set, const void *owner, AttachPoint point,
                      struct perf_event_attr trigger, GError **error)
{
    OwnedTimer added = {
        .owner = owner, .point = point, .is_counter = trigger.type != PERF_TYPE_SOFTWARE};
    g_autoptr(GError) refusal = NULL;
    if (!timer_open(&added.timer, point, trigger, &refusal)) {
        if (refusal->code == ESRCH || refusal->code == ENODEV)
            return true; /* the thread has ended, or the CPU is offline */
        g_propagate_error(error, g_steal_pointer(&refusal));
        return false;
    }
    g_array_append_val(set->timers, added);
    set->period = trigger.sample_period;
    set->is_inherited |= point.kind != ATTACH_CGROUP;
    if (!timer_attach(&added.timer, set->context.sampler->program_fd, error))
        return false;
    if (set->is_running)
        timer_run(&added.timer, true);
    return true;
}

bool timer_set_add(TimerSet *set, const void *owner, const GArray *points,
                   struct perf_event_attr trigger, GError **error)
{
    g_ptr_array_add(set->owners, (void *)owner);
    for (guint i = 0; i < points->len; i++)
        if (!add_timer(set, owner, g_array_index(points, AttachPoint, i), trigger, error)) {
            timer_set_remove(set, owner);
            return false;
        }
    return true;
}

/* Totals are summed over threads that come and go, so one can seem to fall. */
static uint64_t advance(uint64_t *then, uint64_t now)
{
    uint64_t step = now > *then ? now - *then : 0;
    *then += step;
    return step;
}

static void read_timer(TimerSet *set, OwnedTimer *each)
{
    TimerTotals now = {.events = each->is_counter ? timer_count(&each->timer) : 0};
    timer_read(&each->timer, &now.cpu_ns, &now.switches);
    set->unclaimed.cpu_ns += advance(&each->totals.cpu_ns, now.cpu_ns);
    set->unclaimed.switches += advance(&each->totals.switches, now.switches);
    set->unclaimed.events += advance(&each->totals.events, now.events);
}

void timer_set_remove(TimerSet *set, const void *owner)
{
    g_ptr_array_remove_fast(set->owners, (void *)owner);
    for (guint i = set->timers->len; i-- > 0;)
        if (timer_at(set, i)->owner == owner) {
            read_timer(set, timer_at(set, i));
            g_array_remove_index_fast(set->timers, i);
        }
}

size_t timer_set_size(const TimerSet *set)
{
    return set->timers->len;
}

bool timer_set_is_inherited(const TimerSet *set)
{
    return set->is_inherited;
}

void timer_set_run(TimerSet *set, bool is_running)
{
    set->is_running = is_running;
    for (guint i = 0; i < set->timers->len; i++)
        timer_run(&timer_at(set, i)->timer, is_running);
}

void timer_set_change_period(TimerSet *set, uint64_t period)
{
    for (guint i = 0; i < set->timers->len; i++)
        timer_change_period(&timer_at(set, i)->timer, period);
}

TimerTotals timer_set_take_totals(TimerSet *set)
{
    for (guint i = 0; i < set->timers->len; i++)
        read_timer(set, timer_at(set, i));
    TimerTotals totals = set->unclaimed;
    set->unclaimed = (TimerTotals){0};
    return totals;
}

bool timer_set_can_close(TimerSet *set)
{
    g_array_set_size(set->points, 0);
    for (guint i = 0; i < set->owners->len; i++)
        if (!set->context.list_points(set->context.data, set->owners->pdata[i], set->points) ||
            set->points->len > MAX_CLOSED_THREADS)
            return false;
    for (guint i = 0; i < set->points->len; i++)
        if (g_array_index(set->points, AttachPoint, i).kind == ATTACH_CGROUP)
            return false;
    return true;
}

static void close_timers(TimerSet *set)
{
    for (guint i = 0; i < set->points->len; i++)
        dummy_events_drop(set->context.dummies, g_array_index(set->points, AttachPoint, i).id);
    g_array_set_size(set->timers, 0);
}

/* As it was last seen with a tick of its own, or else halfway through a period. */
static BurstThread light_thread(const TimerSet *set, pid_t id)
{
    const BurstThread *known = g_hash_table_lookup(set->threads, GINT_TO_POINTER(id));
    return known && !known->is_busy ? *known : (BurstThread){false, 0.5, 1};
}

static void note_thread(GHashTable *threads, pid_t id, BurstThread thread)
{
    g_hash_table_insert(threads, GINT_TO_POINTER(id), g_memdup2(&thread, sizeof thread));
}

void timer_set_close(TimerSet *set)
{
    GHashTable *threads = g_hash_table_new_similar(set->threads);
    for (guint i = 0; i < set->timers->len; i++) {
        pid_t id = timer_at(set, i)->point.id;
        double periods = (double)timer_at(set, i)->totals.cpu_ns / (double)set->period;
        double ticks = floor(periods);
        if (periods >= PERIODS_OF_BUSY_THREAD)
            note_thread(threads, id, (BurstThread){true, periods / ticks, periods / ticks});
        else if (ticks > 0)
            note_thread(threads, id, (BurstThread){false, MAX(periods - ticks, LEAST_WEIGHT), 1});
        else
            note_thread(threads, id, light_thread(set, id));
    }
    g_hash_table_unref(set->threads);
    set->threads = threads;
    close_timers(set);
}

/* A busy thread would pay for many ignored ticks, and its own timer finds it. */
static bool prepare_for_burst(TimerSet *set, OwnedTimer *each)
{
    pid_t thread = each->point.id;
    const BurstThread *known = g_hash_table_lookup(set->threads, GINT_TO_POINTER(thread));
    if (known && known->is_busy) {
        dummy_events_add(set->context.dummies, thread);
        return true;
    }
    note_thread(set->threads, thread, light_thread(set, thread));
    sampler_allow_early_tick(set->context.sampler, thread);
    return timer_add_early_tick(&each->timer, thread, set->period,
                                set->context.sampler->program_fd);
}

bool timer_set_open_again(TimerSet *set, struct perf_event_attr trigger, bool is_burst)
{
    close_timers(set); /* those of owners that came meanwhile */
    g_array_set_size(set->points, 0);
    if (!is_burst)
        g_hash_table_remove_all(set->threads);
    bool is_whole = true;
    for (guint owner = 0, i = 0; owner < set->owners->len; owner++) {
        set->context.list_points(set->context.data, set->owners->pdata[owner], set->points);
        for (; i < set->points->len; i++) {
            AttachPoint point = g_array_index(set->points, AttachPoint, i);
            guint index = set->timers->len;
            g_autoptr(GError) error = NULL;
            if (add_timer(set, set->owners->pdata[owner], point, trigger, &error) && is_burst &&
                index < set->timers->len && !prepare_for_burst(set, timer_at(set, index)))
                perf_fail(&error, errno);
            if (error)
                set->context.report_failure(set->context.data, set->owners->pdata[owner], error);
            is_whole &= !error;
        }
    }
    return is_whole;
}

double timer_set_weigh_tick(TimerSet *set, pid_t thread)
{
    BurstThread *found = g_hash_table_lookup(set->threads, GINT_TO_POINTER(thread));
    if (!found)
        return 1;
    double weight = found->first_weight;
    found->first_weight = found->later_weight;
    return weight;
}
