/*
 * The stop source, which needs no privilege. It takes one sample after another: it has a thread
 * stopped if that is safe, and looks ahead. docs/stop.md says how it works.
 */
#include <poll.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/log.h"
#include "collector/source.h"
#include "collector/stop/bystanders.h"
#include "collector/stop/permit.h"
#include "collector/stop/schedule.h"
#include "collector/stop/view.h"
#include "collector/time_slice.h"

enum {
    /* Shorter samples waste the fixed cost of a stop, and longer ones are too few. */
    BUDGET = 12000,
    /* Most programs lose a sample now and then to a call, and that needs no advice. */
    WORTH_ADVICE_PERCENT = 5,
};

struct Source {
    Pipeline *pipeline;
    Ptracer *tracer, *own_tracer;
    int shared_filters;
    Schedule *schedule;
    Bystanders *bystanders;
    Emulator *emulator;
    View *view;
    Files *files;
    int64_t turns, refusals[PERMIT_COUNT];
    bool was_reported[PERMIT_COUNT];
};

typedef struct {
    Source *source;
    TaskId task;
    bool has_trace;
    Trace trace;
} Sample;

static void close_source(Source *source)
{
    if (!source)
        return;
    ptracer_free(source->own_tracer);
    emulator_free(source->emulator);
    schedule_free(source->schedule);
    bystanders_free(source->bystanders);
    view_free(source->view);
    files_free(source->files);
    g_free(source);
}

static Source *open_source(const Target *target, Pipeline *pipeline, GError **error)
{
    if (!permit_prove(target, error))
        return NULL;
    Source *source = g_new0(Source, 1);
    source->pipeline = pipeline;
    source->shared_filters = permit_shared_filters(target);
    source->bystanders = bystanders_new();
    source->files = files_new();
    source->view = view_new(source->files);
    source->schedule = schedule_new(target, pipeline);
    if (!source->schedule)
        fail(error, "process %d %s", target->pid, permit_describe(PERMIT_GONE));
    else if ((source->emulator = emulator_new(error)))
        source->tracer = target->tracer ?: (source->own_tracer = ptracer_new(error));
    if (!source->tracer) {
        close_source(source);
        return NULL;
    }
    pipeline_share_code_cache(pipeline, emulator_code_cache_fd(source->emulator));
    return source;
}

static void count_refusal(Source *source, TaskId task, Permit permit)
{
    if (permit == PERMIT_GONE)
        return;
    bool would_disturb = permit >= PERMIT_UNPROVEN;
    pipeline_count(source->pipeline,
                   would_disturb                 ? COUNTER_LOST_WOULD_DISTURB
                   : permit == PERMIT_NOT_64_BIT ? COUNTER_LOST_NOT_64_BIT
                                                 : COUNTER_LOST_UNTRACEABLE,
                   1);
    int64_t count = ++source->refusals[permit];
    if (source->was_reported[permit] ||
        (would_disturb && 100 * count < WORTH_ADVICE_PERCENT * MAX(source->turns, 100)))
        return;
    source->was_reported[permit] = true;
    if (would_disturb)
        log_line("skipping samples of thread %d, which %s", task.tid, permit_describe(permit));
    else
        log_line("not sampling process %d, which %s", task.pid, permit_describe(permit));
}

static void look_ahead(void *context, const ThreadState *state)
{
    Sample *sample = context;
    /* Before the stop, an exec could have made these another program's. */
    g_auto(SpaceHandles) handles = SPACE_HANDLES_INIT;
    if (!space_handles_open(&handles, sample->task))
        return;
    TargetAccess access = view_begin(sample->source->view, &handles);
    const Trace *trace = emulator_run(sample->source->emulator, &state->registers,
                                      state->has_vectors ? &state->vectors : NULL, &access, BUDGET);
    memcpy(&sample->trace, trace, trace_size(trace->jump_count));
    sample->has_trace = true;
}

static void submit(Sample *sample, int64_t cpu_ns)
{
    Source *source = sample->source;
    if (trace_wants_file(&sample->trace))
        files_offer(source->files, sample->trace.wanted_file, sample->task, source->pipeline);
    sample->trace.pid = sample->task.pid;
    pipeline_add_trace(source->pipeline, &sample->trace, (TraceWorth){.cpu_ns = cpu_ns});
}

static void sample_thread(Source *source, const Turn *turn, const TaskStatus *status, int stop_fd)
{
    Sample sample = {.source = source, .task = turn->task};
    StopRequest request = {turn->task, turn->stat.cpu, status->sleeps, status->seccomp_filters};
    int64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    StopResult result = ptracer_stop_thread(source->tracer, &request, stop_fd, look_ahead, &sample);
    int64_t cpu_ns =
        schedule_end_turn(source->schedule, turn, &result,
                          clock_read(CLOCK_THREAD_CPUTIME_ID) - start + result.tracer_cpu_ns);
    if (result.kind == STOP_COMPLETE && sample.has_trace)
        submit(&sample, cpu_ns);
    else if (result.kind == STOP_EXPIRED)
        pipeline_count(source->pipeline, COUNTER_LOST_OVERFLOW, 1);
    else if (result.kind == STOP_REFUSED)
        count_refusal(source, turn->task, permit_explain_refusal(turn->task, result.refusal));
}

static void take_turn(Source *source, const Turn *turn, int stop_fd)
{
    source->turns++;
    TaskStatus status;
    Permit permit = task_read_status(turn->task, &status)
                        ? permit_check(turn->task, &turn->stat, &status, source->shared_filters)
                        : PERMIT_GONE;
    if (permit == PERMIT_GRANTED) {
        Verdict verdict = caution_judge(turn->caution, &status, turn->times.cpu_ns);
        if (verdict == CAUTION_UNPROVEN && schedule_put_off_turn(source->schedule, turn))
            return;
        if (verdict != CAUTION_SAFE)
            permit = verdict == CAUTION_UNPROVEN ? PERMIT_UNPROVEN : PERMIT_FRAGILE;
        else if (status.threads > 1 &&
                 bystanders_are_at_risk(source->bystanders, turn->task, &status))
            permit = PERMIT_BYSTANDER;
    }
    if (permit == PERMIT_GRANTED) {
        sample_thread(source, turn, &status, stop_fd);
    } else {
        count_refusal(source, turn->task, permit);
        schedule_skip_turn(source->schedule, turn);
    }
}

static void run_source(Source *source, int stop_fd)
{
    /* The command has been forked, so it keeps its own limit. */
    fd_raise_limit();
    time_slice_set(PTRACER_SLICE_NS);
    for (bool is_told = false; !is_told;) {
        Turn turn;
        if (schedule_next_turn(source->schedule, &turn))
            take_turn(source, &turn, stop_fd);
        struct timespec rest =
            clock_timespec(MAX(schedule_due_at(source->schedule) - clock_now(), 0));
        is_told = ppoll(&(struct pollfd){stop_fd, POLLIN, 0}, 1, &rest, NULL) > 0;
    }
    schedule_finish(source->schedule);
}

const SourceType stop_source = {
    .name = "stop",
    .open = open_source,
    .run = run_source,
    .close = close_source,
};
