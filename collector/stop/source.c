/*
 * The stop source, which needs no privilege. For each sample it has the tracer stop one thread, and
 * runs the look-ahead interpreter on that thread's registers and memory.
 *
 * The kernel treats a ptrace stop like a signal, and the program must never be able to tell. So a
 * thread that the schedule finds due is stopped only if it passes three checks:
 *
 * 1. skip_reason.h: its process can be traced, and would not suffer from that.
 * 2. sleep_history.h: the thread is unlikely to enter a system call that a stop would end early.
 * 3. signal_risk.h: no signal would be diverted from it to a thread that it would disturb.
 *
 * What those cannot foresee, repair.h undoes. docs/stop.md lists what remains.
 */
#include <poll.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/log.h"
#include "collector/process/time_slice.h"
#include "collector/source.h"
#include "collector/stop/schedule.h"
#include "collector/stop/signal_risk.h"
#include "collector/stop/skip_reason.h"
#include "collector/stop/target_memory.h"
#include "collector/trace_resolver.h"

enum {
    /* Shorter samples waste the fixed cost of a stop, and longer ones are too few. */
    BUDGET = 12000,
    /* Most programs lose a sample now and then to a call, and that needs no advice. */
    WORTH_ADVICE_PERCENT = 5,
};

typedef struct {
    bool is_open; /* its stop has been requested, and is not done */
    Turn turn;
    int64_t work_ns;
    int64_t read_at; /* when the trace was complete, or 0 */
    Trace trace;
} Sample;

typedef struct {
    Source base;
    Pipeline *pipeline;
    Ptracer *tracer, *own_tracer;
    int shared_filters;
    Schedule *schedule;
    SignalRisk *risk;
    Emulator *emulator;
    TargetMemory *memory;
    TraceResolver *resolver;
    Sample samples[PTRACER_MAX_STOPS];
    int64_t turns, skips[SKIP_COUNT];
    bool was_reported[SKIP_COUNT];
} StopSource;

static void close_source(Source *base)
{
    StopSource *source = (StopSource *)base;
    ptracer_free(source->own_tracer);
    emulator_free(source->emulator);
    schedule_free(source->schedule);
    signal_risk_free(source->risk);
    trace_resolver_free(source->resolver);
    target_memory_free(source->memory);
    g_free(source);
}

static Source *open_source(const Target *target, Pipeline *pipeline, GError **error)
{
    if (!skip_check_target(target, error))
        return NULL;
    StopSource *source = g_new0(StopSource, 1);
    source->pipeline = pipeline;
    source->shared_filters = skip_shared_filters(target);
    source->risk = signal_risk_new();
    source->memory = target_memory_new(pipeline);
    source->schedule = schedule_new(target, pipeline);
    if ((source->emulator = emulator_new(error)))
        source->tracer = target->tracer ?: (source->own_tracer = ptracer_new(error));
    if (!source->tracer) {
        close_source(&source->base);
        return NULL;
    }
    source->resolver = trace_resolver_new(pipeline, emulator_code_tables_fd(source->emulator),
                                          target_memory_file_key, source->memory);
    return &source->base;
}

static void count_skip(StopSource *source, TaskId task, SkipReason reason)
{
    if (reason == SKIP_GONE)
        return;
    bool would_disturb = reason >= SKIP_UNPROVEN;
    pipeline_count(source->pipeline,
                   would_disturb               ? COUNTER_LOST_WOULD_DISTURB
                   : reason == SKIP_NOT_64_BIT ? COUNTER_LOST_NOT_64_BIT
                                               : COUNTER_LOST_UNTRACEABLE,
                   1);
    int64_t count = ++source->skips[reason];
    if (source->was_reported[reason] ||
        (would_disturb && 100 * count < WORTH_ADVICE_PERCENT * MAX(source->turns, 100)))
        return;
    source->was_reported[reason] = true;
    log_line("%s %d, which %s; %s",
             would_disturb ? "skipping samples of thread" : "not sampling process",
             would_disturb ? task.tid : task.pid, skip_texts[reason].cause,
             skip_texts[reason].remedy);
}

static void look_ahead(StopSource *source, Sample *sample, const ThreadState *state)
{
    TargetAccess access;
    if (target_memory_open(source->memory, sample->turn.task, &access)) {
        const Trace *trace = emulator_run(source->emulator, &state->registers,
                                          state->has_vectors ? &state->vectors : NULL, &access,
                                          BUDGET, g_random_int() % SAMPLES_PER_WATCHED == 0);
        memcpy(&sample->trace, trace, trace_size(trace->jump_count));
        sample->trace.pid = sample->turn.task.pid;
        sample->trace.tid = sample->turn.task.tid;
        sample->read_at = clock_now();
    }
    target_memory_close(source->memory);
}

static void close_sample(StopSource *source, Sample *sample, StopResult result)
{
    TaskId task = sample->turn.task;
    bool is_valid = result.kind == STOP_IN_OWN_CODE && sample->read_at != 0 &&
                    sample->read_at < result.released_at;
    int64_t cpu_ns = schedule_end_turn(source->schedule, &sample->turn, &result, is_valid,
                                       sample->work_ns + result.tracer_cpu_ns);
    if (is_valid)
        trace_resolver_add(source->resolver, &sample->trace, (TraceWorth){.cpu_ns = cpu_ns});
    else if (result.kind == STOP_IN_OWN_CODE)
        pipeline_count(source->pipeline, COUNTER_LOST_OVERFLOW, 1);
    else if (result.kind == STOP_REFUSED)
        count_skip(source, task, skip_reason_of_errno(task, result.refusal));
    sample->is_open = false;
}

/* `since_ns` is our CPU time before we waited for the reply. */
static void take_reply(StopSource *source, int64_t since_ns)
{
    PtracerReply reply;
    ptracer_receive(source->tracer, &reply);
    if (reply.kind == PTRACER_DIED) {
        for (int i = 0; i < PTRACER_MAX_STOPS; i++)
            if (source->samples[i].is_open)
                close_sample(source, &source->samples[i], (StopResult){.kind = STOP_MISSED});
        return;
    }
    Sample *sample = &source->samples[reply.id];
    g_assert(sample->is_open);
    if (reply.kind == PTRACER_HELD) {
        look_ahead(source, sample, &reply.state);
        ptracer_release(source->tracer, &reply);
    }
    sample->work_ns += clock_read(CLOCK_THREAD_CPUTIME_ID) - since_ns;
    if (reply.kind == PTRACER_DONE)
        close_sample(source, sample, reply.result);
}

static void open_sample(StopSource *source, Sample *sample, const TaskStatus *status)
{
    StopRequest request = {(int)(sample - source->samples), sample->turn.task,
                           sample->turn.stat.cpu, status->sleeps, status->seccomp_filters};
    sample->is_open = true;
    sample->work_ns = sample->read_at = 0;
    if (!ptracer_request(source->tracer, &request))
        close_sample(source, sample, (StopResult){.kind = STOP_REFUSED, .refusal = EPIPE});
}

static void take_turn(StopSource *source, Sample *sample)
{
    const Turn *turn = &sample->turn;
    source->turns++;
    TaskStatus status;
    SkipReason reason =
        task_read_status(turn->task, &status)
            ? skip_reason_of(turn->task, &turn->stat, &status, source->shared_filters)
            : SKIP_GONE;
    if (reason == SKIP_NONE) {
        StopSafety safety = sleep_history_judge(turn->history, &status, turn->times.cpu_ns);
        if (safety == SAFETY_UNPROVEN)
            sleep_history_watch_for_sleep(turn->history, turn->task, turn->times.cpu_ns);
        if (safety == SAFETY_UNPROVEN && schedule_put_off_turn(source->schedule, turn))
            return;
        if (safety != SAFETY_PROVEN)
            reason = safety == SAFETY_UNPROVEN ? SKIP_UNPROVEN : SKIP_UNSAFE_CALL;
        else if (status.threads > 1 && signal_risk_exists(source->risk, turn->task, &status))
            reason = SKIP_SIGNAL_RISK;
    }
    if (reason == SKIP_NONE) {
        open_sample(source, sample, &status);
    } else {
        count_skip(source, turn->task, reason);
        schedule_skip_turn(source->schedule, turn);
    }
}

static Sample *unused_sample(StopSource *source)
{
    for (int i = 0; i < PTRACER_MAX_STOPS; i++)
        if (!source->samples[i].is_open)
            return &source->samples[i];
    return NULL;
}

static void run_source(Source *base, int stop_fd)
{
    StopSource *source = (StopSource *)base;
    /* The command has been forked, so it keeps its own limit. */
    fd_raise_limit();
    time_slice_set(PTRACER_SLICE_NS);
    for (bool is_done = false; !is_done;) {
        Sample *sample = unused_sample(source);
        if (sample && schedule_next_turn(source->schedule, &sample->turn))
            take_turn(source, sample);
        struct timespec rest =
            clock_timespec(MAX(schedule_due_at(source->schedule) - clock_now(), 0));
        struct pollfd waits[] = {{stop_fd, POLLIN, 0}, {ptracer_fd(source->tracer), POLLIN, 0}};
        int64_t since_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
        ppoll(waits, G_N_ELEMENTS(waits), sample ? &rest : NULL, NULL);
        if (waits[1].revents)
            take_reply(source, since_ns);
        is_done = waits[0].revents;
    }
    schedule_scan(source->schedule);
}

const SourceType stop_source = {
    .name = "stop",
    .open = open_source,
    .run = run_source,
    .close = close_source,
};
