/*
 * Each thread is due for a stop whenever it has used one more interval of CPU time, and its sample
 * stands for the CPU time since its last stop. Threads that have run lately are active: they wait
 * in a queue, in the order in which each could next be due. The others cost nothing until a scan of
 * the process tree sees that they have run.
 *
 * A thread can be stopped only while it runs, so one that works in brief periods would hardly ever
 * be sampled. Such threads put their CPU time into a common pool. Once the pool holds an interval,
 * the next of them that is found running is sampled, and its sample stands for the pool. That is
 * fair, because the chance of finding a thread running is in proportion to its CPU time.
 *
 * CPU time that is given up is counted as lost samples.
 */
#include "collector/stop/schedule.h"

#include "base/clock.h"
#include "base/compare.h"
#include "base/fd.h"
#include "collector/controller.h"
#include "collector/process/tree.h"

enum {
    /* Scans slow down between these while no further thread starts to run. */
    BUSY_SCAN_GAP_NS = 4 * NS_PER_MS,
    QUIET_SCAN_GAP_NS = 30 * NS_PER_MS,
    SCAN_SPACING = 50, /* and are at least this many times their own CPU time apart */
    /* Sleepers are looked at together, in rounds that are this far apart for each active thread. */
    LOOK_GAP_NS = 25 * NS_PER_US,
    POOLED_AFTER_NS = 50 * NS_PER_MS,
    DORMANT_AFTER_NS = 2000 * NS_PER_MS,
    /* No sample stands for time that has waited longer than both of these. */
    MAX_BACKLOG = 8, /* intervals */
    /* On a busy machine a waking thread is missed for whole time slices, whatever the interval. */
    KEPT_BACKLOG_NS = 60 * NS_PER_MS,
    MAX_PUT_OFF_NS = 10 * NS_PER_MS,
    MAX_POOL = 32,
    /* What a stop costs a thread on its own CPU: the interrupt, two switches, and colder caches. */
    UNSEEN_COST_NS = 15 * NS_PER_US,
    FIRST_STOP_NS = 100 * NS_PER_US,
    FIRST_WAKE_NS = 20 * NS_PER_US,
    MAX_WAKE_NS = 250 * NS_PER_US,
    WAKE_SMOOTHING = 32,
};

typedef struct {
    TaskId task;
    int times_fd;
    bool asleep; /* at the last look, after this many timeslices: */
    int64_t timeslices;
    GSequenceIter *place; /* NULL during its turn */
    int64_t look_at, ran_at;
    int64_t cpu_ns, sampled_cpu_ns, due_cpu_ns;
    bool pooled;           /* its last period of work was brief */
    int64_t busy_from_ns;  /* its CPU time when it was last idle */
    int64_t put_off_at_ns; /* its CPU time at the first turn that was put off since a stop, or 0 */
    StopResult last;
    SleepHistory history;
} ActiveThread;

struct Schedule {
    Target target;
    Pipeline *pipeline;
    ProcessTree *tree;
    Controller controller;
    double wake_ns; /* how long a released thread takes to run again */
    int64_t scan_at, scan_gap_ns, round_at;
    int64_t pool_ns;
    double missed_samples; /* less than one, which has yet to be counted */
    GHashTable *active;    /* by thread id */
    GSequence *queue;
};

/* Within half of `mean` either way, so that samples cannot lock on to a loop. */
static int64_t jitter(double mean)
{
    return (int64_t)(mean * g_random_double_range(0.5, 1.5));
}

static void active_thread_free(void *pointer)
{
    ActiveThread *thread = pointer;
    fd_clear(&thread->times_fd);
    g_free(thread);
}

Schedule *schedule_new(const Target *target, Pipeline *pipeline)
{
    Schedule *schedule = g_new(Schedule, 1);
    *schedule = (Schedule){
        .target = *target,
        .pipeline = pipeline,
        .tree = process_tree_new(target->pid),
        .controller = controller_new(target->overhead, FIRST_STOP_NS),
        .wake_ns = FIRST_WAKE_NS,
        .scan_gap_ns = BUSY_SCAN_GAP_NS,
        .active = g_hash_table_new_full(NULL, NULL, NULL, active_thread_free),
        .queue = g_sequence_new(NULL),
    };
    process_tree_scan(schedule->tree, NULL, NULL);
    return schedule;
}

void schedule_free(Schedule *schedule)
{
    g_sequence_free(schedule->queue);
    g_hash_table_unref(schedule->active);
    process_tree_free(schedule->tree);
    g_free(schedule);
}

static int compare_looks(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
    int64_t first = ((const ActiveThread *)a)->look_at, second = ((const ActiveThread *)b)->look_at;
    return COMPARE(first, second);
}

static void enqueue(Schedule *schedule, ActiveThread *thread, int64_t look_at)
{
    thread->look_at = look_at;
    thread->place = g_sequence_insert_sorted(schedule->queue, thread, compare_looks, NULL);
}

static void activate(void *context, TaskId task, const TaskTimes *times, int64_t used_ns)
{
    Schedule *schedule = context;
    if (g_hash_table_contains(schedule->active, GINT_TO_POINTER(task.tid)))
        return;
    schedule->scan_gap_ns = BUSY_SCAN_GAP_NS;
    double interval = controller_gap_ns(&schedule->controller);
    int64_t since = times->cpu_ns - MIN(used_ns, (int64_t)(MAX_BACKLOG * interval));
    ActiveThread *thread = g_new(ActiveThread, 1);
    *thread = (ActiveThread){
        .task = task,
        .times_fd = task_open(task, "schedstat"),
        .ran_at = clock_now(),
        .cpu_ns = times->cpu_ns,
        .sampled_cpu_ns = since,
        .busy_from_ns = since,
        /* Anywhere in an interval, so that a brief thread's chance is in proportion too. */
        .due_cpu_ns = since + (int64_t)(g_random_double() * interval),
    };
    g_hash_table_insert(schedule->active, GINT_TO_POINTER(task.tid), thread);
    enqueue(schedule, thread, thread->ran_at);
}

void schedule_scan(Schedule *schedule)
{
    int64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    pipeline_count(schedule->pipeline, COUNTER_CPU_NS,
                   process_tree_scan(schedule->tree, activate, schedule));
    int64_t spent = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
    schedule->scan_at = clock_now() + jitter(MAX(spent * SCAN_SPACING, schedule->scan_gap_ns));
    schedule->scan_gap_ns = MIN(schedule->scan_gap_ns * 9 / 8, QUIET_SCAN_GAP_NS);
}

static bool was_stopped(const StopResult *result)
{
    return result->kind != STOP_MISSED && result->kind != STOP_REFUSED;
}

static bool has_kept_its_cpu(const ActiveThread *thread, const TaskTimes *times)
{
    return was_stopped(&thread->last) && times->timeslices == thread->last.times.timeslices + 1;
}

/* For CPU time that no sample will stand for. */
static void count_missed(Schedule *schedule, int64_t cpu_ns)
{
    schedule->missed_samples += (double)MAX(cpu_ns, 0) / controller_gap_ns(&schedule->controller);
    uint64_t whole = (uint64_t)schedule->missed_samples;
    schedule->missed_samples -= (double)whole;
    if (whole)
        pipeline_count(schedule->pipeline, COUNTER_LOST_TOO_BRIEF, whole);
}

static void end_busy_period(Schedule *schedule, ActiveThread *thread)
{
    double interval = controller_gap_ns(&schedule->controller);
    if (thread->cpu_ns == thread->busy_from_ns)
        return;
    thread->pooled = (double)(thread->cpu_ns - thread->busy_from_ns) < MAX_BACKLOG * interval;
    thread->busy_from_ns = thread->cpu_ns;
    if (!thread->pooled)
        return;
    int64_t pool_ns = schedule->pool_ns + thread->cpu_ns - thread->sampled_cpu_ns;
    schedule->pool_ns = MIN(pool_ns, (int64_t)(MAX_POOL * interval));
    count_missed(schedule, pool_ns - schedule->pool_ns);
    thread->sampled_cpu_ns = thread->cpu_ns;
    thread->due_cpu_ns = thread->cpu_ns + jitter(interval);
}

static bool is_due(const Schedule *schedule, const ActiveThread *thread, const TaskTimes *times)
{
    if (thread->pooled && (double)schedule->pool_ns >= controller_gap_ns(&schedule->controller))
        return true;
    /* The kernel's figure lags by up to a tick, which may be longer than an interval. */
    return thread->cpu_ns >= thread->due_cpu_ns || has_kept_its_cpu(thread, times);
}

typedef enum {
    LOOK_FORGET,
    LOOK_LATER,
    LOOK_DUE,
} Look;

static Look look(Schedule *schedule, ActiveThread *thread, int64_t now, Turn *turn)
{
    turn->task = thread->task;
    turn->history = &thread->history;
    if (!task_reread_times(thread->times_fd, &turn->times) || turn->times.cpu_ns < thread->cpu_ns)
        return LOOK_FORGET;
    if (turn->times.cpu_ns > thread->cpu_ns)
        thread->ran_at = now;
    thread->cpu_ns = turn->times.cpu_ns;
    if (now - thread->ran_at > POOLED_AFTER_NS)
        end_busy_period(schedule, thread);
    if (now - thread->ran_at > DORMANT_AFTER_NS)
        return LOOK_FORGET;
    if (!is_due(schedule, thread, &turn->times))
        return LOOK_LATER;
    if (thread->asleep && turn->times.timeslices == thread->timeslices)
        return LOOK_LATER;
    if (!task_read_stat(thread->task, &turn->stat))
        return LOOK_FORGET;
    thread->asleep = turn->stat.state != 'R';
    thread->timeslices = turn->times.timeslices;
    sleep_history_note_sleep(&thread->history, sleep_classify(thread->task, turn->stat.state),
                             thread->cpu_ns);
    bool still_ours = schedule->target.before_exec && thread->task.pid == schedule->target.pid &&
                      thread->task.tid == thread->task.pid && !turn->stat.has_execed;
    return !thread->asleep && !still_ours ? LOOK_DUE : LOOK_LATER;
}

static void look_later(Schedule *schedule, ActiveThread *thread, int64_t now)
{
    double least = controller_gap_ns(&schedule->controller) / 2;
    if (schedule->round_at <= now)
        schedule->round_at =
            now + jitter(MAX(least, (double)LOOK_GAP_NS * g_hash_table_size(schedule->active)));
    if (thread->asleep || now > thread->ran_at)
        enqueue(schedule, thread, schedule->round_at);
    else
        enqueue(schedule, thread, now + MAX(thread->due_cpu_ns - thread->cpu_ns, jitter(least)));
}

static ActiveThread *first_in_queue(const Schedule *schedule)
{
    return g_sequence_is_empty(schedule->queue)
               ? NULL
               : g_sequence_get(g_sequence_get_begin_iter(schedule->queue));
}

bool schedule_next_turn(Schedule *schedule, Turn *turn)
{
    int64_t now = clock_now();
    if (now >= schedule->scan_at) {
        schedule_scan(schedule);
        return false;
    }
    for (ActiveThread *thread; (thread = first_in_queue(schedule)) && thread->look_at <= now;) {
        g_sequence_remove(g_steal_pointer(&thread->place));
        Look found = look(schedule, thread, now, turn);
        if (found == LOOK_DUE)
            return true;
        if (found == LOOK_LATER) {
            look_later(schedule, thread, now);
        } else {
            /* Less than an interval is not lost, since each thread's first turn comes early. */
            if (thread->cpu_ns >= thread->due_cpu_ns)
                count_missed(schedule, thread->cpu_ns - thread->sampled_cpu_ns);
            g_hash_table_remove(schedule->active, GINT_TO_POINTER(thread->task.tid));
        }
    }
    return false;
}

int64_t schedule_due_at(const Schedule *schedule)
{
    const ActiveThread *next = first_in_queue(schedule);
    return next ? MIN(next->look_at, schedule->scan_at) : schedule->scan_at;
}

/* Between two stops of a thread that never gave up its CPU, all other time went on waking it. */
static void measure_wake(Schedule *schedule, const ActiveThread *thread, const StopResult *result)
{
    if (!has_kept_its_cpu(thread, &result->times) || result->kind != STOP_IN_OWN_CODE ||
        !result->stopped_at)
        return;
    int64_t lost = result->stopped_at - thread->last.released_at -
                   (result->times.cpu_ns - thread->last.times.cpu_ns);
    /* A longer wait was for another task's turn, which the scheduler makes up for. */
    if (lost < MAX_WAKE_NS)
        schedule->wake_ns += (MAX(lost, 0) - schedule->wake_ns) / WAKE_SMOOTHING;
}

/* Returns the interval that is to follow. */
static double account_for_stop(Schedule *schedule, ActiveThread *thread, const StopResult *result,
                               int64_t work_ns)
{
    measure_wake(schedule, thread, result);
    thread->cpu_ns = MAX(thread->cpu_ns, result->times.cpu_ns);
    sleep_history_note_stop(&thread->history);
    if (result->kind == STOP_REPAIRED)
        sleep_history_note_sleep(&thread->history, SLEEP_UNSAFE, thread->cpu_ns);
    /*
     * A thread that did not stop at once competes for a CPU, so all our work is at its expense.
     * The rest of a repaired call is its own time.
     */
    bool is_timed = result->stopped_at && result->kind != STOP_REPAIRED;
    int64_t cost = (is_timed ? result->released_at - result->stopped_at : work_ns) +
                   (int64_t)schedule->wake_ns + UNSEEN_COST_NS;
    pipeline_count(schedule->pipeline, COUNTER_OVERHEAD_NS, cost);
    Controller *controller = &schedule->controller;
    controller_charge(controller, (Spending){controller_gap_ns(controller), (double)cost, 1});
    return controller_gap_ns(controller);
}

static ActiveThread *thread_of(const Schedule *schedule, const Turn *turn)
{
    ActiveThread *thread = g_hash_table_lookup(schedule->active, GINT_TO_POINTER(turn->task.tid));
    g_assert(thread && !thread->place);
    return thread;
}

static void plan_next_turn(Schedule *schedule, ActiveThread *thread, double interval)
{
    int64_t longest = (int64_t)(MAX_BACKLOG * interval);
    thread->pooled = thread->pooled && thread->cpu_ns - thread->busy_from_ns < longest;
    thread->due_cpu_ns = MAX(thread->due_cpu_ns, thread->cpu_ns - longest) + jitter(interval);
    int64_t wait = MAX(thread->due_cpu_ns - thread->cpu_ns, jitter(interval / 2));
    enqueue(schedule, thread, clock_now() + wait);
}

int64_t schedule_end_turn(Schedule *schedule, const Turn *turn, const StopResult *result,
                          bool has_sample, int64_t work_ns)
{
    ActiveThread *thread = thread_of(schedule, turn);
    double interval = was_stopped(result) ? account_for_stop(schedule, thread, result, work_ns)
                                          : controller_gap_ns(&schedule->controller);
    thread->last = *result;
    thread->put_off_at_ns = 0;

    bool in_kernel = result->kind == STOP_IN_KERNEL || result->kind == STOP_REPAIRED;
    int64_t stands_for = thread->cpu_ns - thread->sampled_cpu_ns;
    /* Caught waiting for a CPU after a sleep, it shows nothing of where its time went. */
    bool was_waking = in_kernel && result->times.timeslices != turn->times.timeslices;
    int64_t kept = 0;
    if (was_waking || result->kind == STOP_MISSED ||
        (result->kind == STOP_IN_OWN_CODE && !has_sample)) {
        kept = MIN(stands_for, MAX((int64_t)(MAX_BACKLOG * interval), KEPT_BACKLOG_NS));
        count_missed(schedule, stands_for - kept);
    }
    thread->sampled_cpu_ns = thread->cpu_ns - kept;

    /* A stop in the kernel spends the pool too, or a loaded machine would stop every waker. */
    if (thread->pooled && was_stopped(result)) {
        int64_t share = in_kernel ? MIN(schedule->pool_ns, (int64_t)interval) : schedule->pool_ns;
        stands_for += share;
        schedule->pool_ns -= share;
    }
    plan_next_turn(schedule, thread, interval);
    return stands_for;
}

void schedule_skip_turn(Schedule *schedule, const Turn *turn)
{
    ActiveThread *thread = thread_of(schedule, turn);
    double interval = controller_gap_ns(&schedule->controller);
    thread->last = (StopResult){.kind = STOP_REFUSED};
    thread->sampled_cpu_ns = thread->cpu_ns;
    /* Otherwise another thread's sample would stand for this one's share of the pool. */
    if (thread->pooled)
        schedule->pool_ns -= MIN(schedule->pool_ns, (int64_t)interval);
    plan_next_turn(schedule, thread, interval);
}

bool schedule_put_off_turn(Schedule *schedule, const Turn *turn)
{
    ActiveThread *thread = thread_of(schedule, turn);
    if (!thread->put_off_at_ns)
        thread->put_off_at_ns = thread->cpu_ns;
    if (thread->cpu_ns - thread->put_off_at_ns > MAX_PUT_OFF_NS)
        return false;
    look_later(schedule, thread, clock_now());
    return true;
}
