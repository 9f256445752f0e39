#include "recorder/record.h"

#include <poll.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/exit_status.h"
#include "base/fd.h"
#include "base/figure.h"
#include "base/log.h"
#include "base/signals.h"
#include "recorder/batch_writer.h"
#include "recorder/foreground.h"
#include "recorder/recorder.h"
#include "recorder/summary.h"

enum {
    PROGRESS_MS = 250,
    FIRST_FLUSH_MS = 200, /* early, so that debug information is read while the program runs */
    FLUSH_MS = 1000,
    EXACT_FLUSH_MS = 200, /* every branch waits in memory until the next flush */
};

typedef struct {
    const RecordOptions *options;
    Foreground *child; /* NULL with --pid */
    Recorder *recorder;
    int process_fd, signal_fd;
    int64_t start_ns;
    bool was_interrupted, is_finished, is_stored;

    /* The sink uses these, on the recorder's thread. */
    Pipeline *pipeline;
    BatchWriter writer;
    Dump *dump;
    char *segment_id; /* NULL before the first batch */
    Segment segment;
} Session;

/* The sink. All batches go to one segment, from the first that has an edge. */
static bool store_batch(void *context, Batch *taken, Segment segment, GError **error)
{
    Session *session = context;
    g_autoptr(Batch) batch = taken;
    if (session->segment_id) {
        session->segment.end_ns += segment.end_ns - segment.start_ns;
    } else {
        session->segment = segment;
        session->segment.id = session->segment_id = g_uuid_string_random();
    }
    batch_writer_count(&session->writer, batch);
    if (session->writer.totals[COUNTER_EDGES] == 0)
        return true;
    return batch_writer_store(&session->writer, &session->segment, batch, session->pipeline,
                              error) &&
           (!session->dump ||
            dump_add(session->dump, &session->segment, batch, session->pipeline, error));
}

int record_open_process(pid_t pid, GError **error)
{
    int fd = pidfd_open(pid, 0);
    if (fd < 0 && (errno == ESRCH || errno == EINVAL || errno == ENOENT))
        fail(error, "there is no process %d; 'pgrep NAME' finds a process's id", pid);
    else if (fd < 0)
        fail_errno(error, errno, "cannot watch process %d", pid);
    return fd;
}

static bool check_proc(GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    return (self && strtol(self, NULL, 10) == getpid()) ||
           fail(error,
                "/proc does not show this pid namespace; mount it, as 'unshare --mount-proc' does");
}

static bool open_recorder(Session *session, GError **error)
{
    const RecordOptions *options = session->options;
    RecorderOptions recorder = {
        .source = options->source,
        .may_stop_threads = true,
        .target =
            session->child ? foreground_target(session->child) : (Target){.pid = options->pid},
        .first_flush_ms = FIRST_FLUSH_MS,
        .flush_ms = options->source == &exact_source ? EXACT_FLUSH_MS : FLUSH_MS,
        .sink = store_batch,
        .sink_context = session,
    };
    recorder.target.overhead = options->overhead;
    recorder.target.event = options->event;
    fd_raise_limit();
    session->signal_fd = signals_take_over();
    session->process_fd = record_open_process(recorder.target.pid, error);
    return session->process_fd >= 0 &&
           batch_writer_open(&session->writer, options->database, error) &&
           (!options->dump.path || (session->dump = dump_open(&options->dump, error))) &&
           (session->pipeline = pipeline_new(error)) &&
           (session->recorder = recorder_open(&recorder, session->pipeline, error));
}

static void announce(const Session *session)
{
    const char *passed_over = recorder_passed_over(session->recorder);
    const RecordOptions *options = session->options;
    if (!options->is_quiet)
        log_line("recording with the %s source%s%s%s", recorder_source_name(session->recorder),
                 *passed_over      ? ", because "
                 : options->source ? ""
                                   : ", the best that works here",
                 passed_over, options->command || options->duration_ns ? "" : "; Ctrl-C stops");
}

/* Returns 0, or the exit status of its failure. */
static int start(Session *session, GError **error)
{
    const RecordOptions *options = session->options;
    if (!check_proc(error))
        return EXIT_FAILURE;
    bool may_stop = !options->source || options->source == &stop_source;
    /* A script starts its background jobs with SIGINT ignored, yet may end --pid with it. */
    if (!options->command)
        signal(SIGINT, SIG_DFL);
    else if (!(session->child = foreground_new(options->command, environ, may_stop, error)))
        return exit_status_not_run((*error)->code);
    if (!open_recorder(session, error))
        return EXIT_FAILURE;
    announce(session);
    recorder_start(session->recorder);
    session->start_ns = clock_now();
    if (!session->child)
        return 0;
    g_auto(GStrv) command = recorder_wrap_command(session->recorder, options->command);
    if (foreground_start(session->child, command, error))
        return 0;
    return (*error)->code == ERROR_OTHER ? EXIT_FAILURE : exit_status_not_run((*error)->code);
}

static void finish(Session *session)
{
    if (session->is_finished)
        return;
    g_autoptr(GError) error = NULL;
    session->is_finished = true;
    session->is_stored = recorder_finish(session->recorder, &error) &&
                         (!session->dump || dump_finish(session->dump, &error));
    if (error)
        log_line("%s; recording has stopped, and what was stored before is kept", error->message);
}

static void show_progress(const Session *session)
{
    const uint64_t *totals = session->writer.totals;
    g_autofree char *text = g_strdup_printf(
        "recording for %s: %s samples, %s edges",
        figure_duration(clock_now() - session->start_ns).text,
        figure_count(__atomic_load_n(&totals[COUNTER_SAMPLES], __ATOMIC_RELAXED)).text,
        figure_count(__atomic_load_n(&totals[COUNTER_EDGES], __ATOMIC_RELAXED)).text);
    /* A command may be writing to the screen. */
    if (session->child)
        log_progress_in_title(text);
    else
        log_progress("%s", text);
}

/* Returns whether to go on. With a command, it is for that to end. */
static bool handle_signal(Session *session)
{
    int number = signals_read(session->signal_fd);
    session->was_interrupted |= number == SIGINT || number == SIGTERM;
    if (number && session->child)
        foreground_pass_on(session->child, number);
    return !number || session->child;
}

static void wait_for_end(Session *session)
{
    enum {
        PROCESS,
        SIGNAL,
        RECORDER
    };
    struct pollfd waits[] = {
        [PROCESS] = {session->process_fd, POLLIN, 0},
        [SIGNAL] = {session->signal_fd, POLLIN, 0},
        [RECORDER] = {recorder_stopped_fd(session->recorder), POLLIN, 0},
    };
    int64_t limit_ns = session->options->duration_ns;
    for (;;) {
        int64_t left_ns = limit_ns ? limit_ns - (clock_now() - session->start_ns) : INT64_MAX;
        if (left_ns <= 0)
            return;
        int wait_ms = (int)MIN(left_ns / NS_PER_MS + 1, PROGRESS_MS);
        int ready = poll(waits, G_N_ELEMENTS(waits), wait_ms);
        if ((waits[SIGNAL].revents && !handle_signal(session)) || waits[PROCESS].revents)
            return;
        if (waits[RECORDER].revents) {
            if (!session->child)
                return;
            /* The recording has failed, but the command runs on to its end. */
            finish(session);
            waits[RECORDER].fd = -1;
        }
        if (ready == 0 && session->child)
            foreground_follow_stop(session->child);
        if (ready == 0 && !session->is_finished && !session->options->is_quiet)
            show_progress(session);
    }
}

/* Reaps the command, if there is one. Its CPU time is what that adds to our children's. */
static RecordedProcess reap(Session *session)
{
    struct rusage before = {0}, after = {0};
    getrusage(RUSAGE_CHILDREN, &before);
    int wait_status = session->child ? foreground_reap(session->child) : 0;
    getrusage(RUSAGE_CHILDREN, &after);
    return (RecordedProcess){
        .was_attached = !session->child,
        .wait_status = wait_status,
        .is_exact = session->options->source == &exact_source,
        .overhead = session->options->overhead,
        .user_ns = clock_from_timeval(after.ru_utime) - clock_from_timeval(before.ru_utime),
        .system_ns = clock_from_timeval(after.ru_stime) - clock_from_timeval(before.ru_stime),
    };
}

/* Returns the exit status, unless the command has failed and so decides that. */
static int summarize(const Session *session, const RecordedProcess *process)
{
    if (!session->is_stored)
        return EXIT_FAILURE;
    const uint64_t *totals = session->writer.totals;
    bool is_empty = totals[COUNTER_EDGES] == 0;
    g_autofree char *text = is_empty ? summary_of_empty_recording(totals, process)
                                     : summary_of_stored(totals, session->options->database);
    if (is_empty || !session->options->is_quiet)
        log_line("%s%s", session->was_interrupted ? "interrupted; " : "", text);
    /* A short command that succeeds must not fail the script or the build around it. */
    return is_empty && !session->child ? EXIT_FAILURE : EXIT_SUCCESS;
}

int record_run(const RecordOptions *options)
{
    Session session = {.options = options, .process_fd = -1, .signal_fd = -1};
    RecordedProcess process = {0};
    g_autoptr(GError) error = NULL;
    fd_guard_streams();
    int status = start(&session, &error);
    if (error) {
        log_line("%s", error->message);
    } else {
        foreground_release_streams();
        wait_for_end(&session);
        finish(&session);
        log_progress_clear();
        process = reap(&session);
        status = summarize(&session, &process);
    }
    recorder_free(session.recorder);
    dump_free(session.dump);
    foreground_free(session.child);
    batch_writer_close(&session.writer);
    g_free(session.segment_id);
    fd_clear(&session.process_fd);
    fd_clear(&session.signal_fd);
    if (WIFSIGNALED(process.wait_status))
        return signals_die_by(WTERMSIG(process.wait_status));
    return WEXITSTATUS(process.wait_status) ?: status;
}
