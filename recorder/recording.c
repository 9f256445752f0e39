#include "recorder/recording.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/signals.h"
#include "recorder/foreground.h"
#include "recorder/outcome.h"
#include "recorder/recorder.h"

enum {
    PROGRESS_MS = 250,
};

typedef struct {
    const RecordingOptions *options;
    Foreground *child;
    Store *store;
    Dump *dump;
    Recorder *recorder;
    int process_fd, signal_fd;
    int64_t start_ns;
    bool was_interrupted, is_finished;
    struct rusage used_before; /* by our children, before the command was reaped */
    RecordingResult result;
} Recording;

static bool open_process(Recording *recording, pid_t pid, GError **error)
{
    recording->process_fd = pidfd_open(pid, 0);
    if (recording->process_fd >= 0)
        return true;
    if (errno == ESRCH || errno == EINVAL || errno == ENOENT)
        return fail(error, "there is no process %d; 'pgrep NAME' finds a process's id", pid);
    return fail_errno(error, errno, "cannot watch process %d", pid);
}

static bool check_proc(GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    return (self && strtol(self, NULL, 10) == getpid()) ||
           fail(error,
                "/proc does not show this pid namespace; mount it, as 'unshare --mount-proc' does");
}

static bool prepare(Recording *recording, GError **error)
{
    if (!check_proc(error))
        return false;
    const RecordingOptions *options = recording->options;
    Target target = {options->pid, options->command != NULL, options->overhead,
                     .event = options->event};
    if (options->command) {
        bool may_stop = !options->source || options->source == &stop_source;
        recording->child = foreground_new(options->command, environ, may_stop, error);
        if (!recording->child) {
            recording->result.exec_errno = (*error)->code;
            return false;
        }
        target.pid = foreground_pid(recording->child);
        target.tracer = foreground_tracer(recording->child);
    } else {
        /* A script starts its background jobs with this ignored, yet may end us with it. */
        signal(SIGINT, SIG_DFL);
    }
    fd_raise_limit();
    recording->signal_fd = signals_take_over();
    if (!open_process(recording, target.pid, error))
        return false;
    recording->store = store_open(options->database, STORE_WRITE, error);
    if (!recording->store ||
        (options->dump.path && !(recording->dump = dump_open(&options->dump, error))))
        return false;
    recording->recorder =
        recorder_open(options->source, &target, recording->store, recording->dump, error);
    return recording->recorder != NULL;
}

static void announce(const Recording *recording)
{
    const char *passed_over = recorder_passed_over(recording->recorder);
    const RecordingOptions *options = recording->options;
    if (!options->is_quiet)
        log_line("recording with the %s source%s%s%s", recorder_source_name(recording->recorder),
                 *passed_over      ? ", because "
                 : options->source ? ""
                                   : ", the best that works here",
                 passed_over,
                 options->command || options->duration_seconds ? "" : "; Ctrl-C stops");
}

static bool start(Recording *recording, GError **error)
{
    announce(recording);
    recorder_start(recording->recorder);
    recording->start_ns = clock_now();
    if (!recording->child)
        return true;
    g_auto(GStrv) command = recorder_wrap_command(recording->recorder, recording->options->command);
    if (foreground_start(recording->child, command, error))
        return true;
    recording->result.exec_errno = (*error)->code;
    return false;
}

static void finish(Recording *recording)
{
    g_autoptr(GError) error = NULL;
    recording->is_finished = true;
    recording->result.is_stored = recorder_finish(recording->recorder, &error);
    if (error)
        log_line("%s; recording has stopped, and what was stored before is kept", error->message);
}

static void show_progress(const Recording *recording)
{
    uint64_t totals[COUNTER_COUNT];
    recorder_totals(recording->recorder, totals);
    g_autofree char *text = outcome_progress(totals, clock_now() - recording->start_ns);
    /* The screen is the command's. */
    if (recording->child)
        log_progress_in_title(text);
    else
        log_progress("%s", text);
}

/* Returns whether to go on. */
static bool handle_signal(Recording *recording)
{
    int number = signals_read(recording->signal_fd);
    recording->was_interrupted |= number == SIGINT || number == SIGTERM;
    if (number && recording->child)
        foreground_pass_on(recording->child, number);
    return !number || recording->child;
}

static void wait_for_end(Recording *recording)
{
    enum {
        PROCESS,
        SIGNAL,
        RECORDER
    };
    struct pollfd waits[] = {
        [PROCESS] = {recording->process_fd, POLLIN, 0},
        [SIGNAL] = {recording->signal_fd, POLLIN, 0},
        [RECORDER] = {recorder_stopped_fd(recording->recorder), POLLIN, 0},
    };
    double limit_ms = recording->options->duration_seconds * 1000;
    for (;;) {
        double left_ms = limit_ms - (double)(clock_now() - recording->start_ns) / NS_PER_MS;
        if (limit_ms && left_ms <= 0)
            return;
        int wait_ms = limit_ms && left_ms < PROGRESS_MS ? (int)left_ms + 1 : PROGRESS_MS;
        int ready = poll(waits, G_N_ELEMENTS(waits), wait_ms);
        if ((waits[SIGNAL].revents && !handle_signal(recording)) || waits[PROCESS].revents)
            return;
        if (waits[RECORDER].revents) {
            if (!recording->child)
                return;
            finish(recording);
            waits[RECORDER].fd = -1;
        }
        if (ready == 0 && recording->child)
            foreground_follow_stop(recording->child);
        if (ready == 0 && !recording->is_finished && !recording->options->is_quiet)
            show_progress(recording);
    }
}

static void summarize(Recording *recording)
{
    uint64_t totals[COUNTER_COUNT];
    recorder_totals(recording->recorder, totals);
    bool is_empty = recording->result.is_empty = totals[COUNTER_EDGES] == 0;
    Ending ending = !recording->child                            ? ENDING_DETACHED
                    : WIFSIGNALED(recording->result.wait_status) ? ENDING_KILLED
                    : recording->result.wait_status              ? ENDING_FAILED
                                                                 : ENDING_EXITED;
    struct rusage used = {0};
    getrusage(RUSAGE_CHILDREN, &used);
    const struct rusage *before = &recording->used_before;
    Circumstances run = {
        .ending = ending,
        .is_complete = recording->options->source == &exact_source,
        .overhead = recording->options->overhead,
        .user_ns = clock_from_timeval(used.ru_utime) - clock_from_timeval(before->ru_utime),
        .system_ns = clock_from_timeval(used.ru_stime) - clock_from_timeval(before->ru_stime),
    };
    g_autofree char *text = is_empty ? outcome_why_empty(totals, &run)
                                     : outcome_summary(totals, recording->options->database);
    if (is_empty || !recording->options->is_quiet)
        log_line("%s%s", recording->was_interrupted ? "interrupted; " : "", text);
}

RecordingResult recording_run(const RecordingOptions *options)
{
    Recording recording = {.options = options, .process_fd = -1, .signal_fd = -1};
    g_autoptr(GError) error = NULL;
    foreground_guard_streams();
    if (prepare(&recording, &error) && start(&recording, &error)) {
        foreground_release_streams();
        wait_for_end(&recording);
        if (!recording.is_finished)
            finish(&recording);
        log_progress_clear();
        getrusage(RUSAGE_CHILDREN, &recording.used_before);
        if (recording.child)
            recording.result.wait_status = foreground_reap(recording.child);
        if (recording.result.is_stored)
            summarize(&recording);
    } else {
        log_line("%s", error->message);
    }
    recorder_free(recording.recorder);
    dump_free(recording.dump);
    foreground_free(recording.child);
    store_close(recording.store);
    fd_clear(&recording.process_fd);
    fd_clear(&recording.signal_fd);
    return recording.result;
}
