#include "recorder/recorder.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"

const SourceType *const recorder_sources[] = {&lbr_source, &lookahead_source, &stop_source,
                                              &bts_source, &exact_source,     NULL};

struct Recorder {
    RecorderOptions options;
    const SourceType *type;
    Source *source;
    Pipeline *pipeline;
    GString *passed_over;
    int stop_fd;
    GThread *sampling, *flushing;

    /* These belong to the flushing thread until it is joined. */
    int64_t flushed_ns; /* by CLOCK_BOOTTIME */
    GError *error;
    bool has_pipeline_failed;
};

static bool open_source(Recorder *recorder, const SourceType *type)
{
    const RecorderOptions *options = &recorder->options;
    g_autoptr(GError) refusal = NULL;
    recorder->type = type;
    if (options->target.set && !type->follows_target_sets)
        fail(&refusal, "it follows only one process; use --pid");
    else
        recorder->source = type->open(&options->target, recorder->pipeline, &refusal);
    if (recorder->source)
        return true;
    /* The remedy for missing hardware is another machine, which is not worth saying at each run. */
    g_autofree char *reason = !options->source && refusal->code == ENODEV
                                  ? error_cause(refusal)
                                  : g_strdup(refusal->message);
    g_string_append_printf(recorder->passed_over, "%s%s does not work: %s",
                           recorder->passed_over->len ? "; " : "", type->name, reason);
    return false;
}

static bool open_automatic_source(Recorder *recorder)
{
    for (int i = 0; i < AUTOMATIC_SOURCES; i++)
        if ((recorder_sources[i] != &stop_source || recorder->options.may_stop_threads) &&
            open_source(recorder, recorder_sources[i]))
            return true;
    return false;
}

Recorder *recorder_open(const RecorderOptions *options, Pipeline *pipeline, GError **error)
{
    g_autoptr(Recorder) recorder = g_new(Recorder, 1);
    *recorder = (Recorder){*options, .pipeline = pipeline, .passed_over = g_string_new("")};
    recorder->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (recorder->stop_fd < 0) {
        fail_errno(error, errno, "cannot start recording");
        return NULL;
    }
    if (options->source ? open_source(recorder, options->source) : open_automatic_source(recorder))
        return g_steal_pointer(&recorder);
    fail(error, "%s", recorder->passed_over->str);
    if (!options->source && !options->may_stop_threads && !options->target.set)
        error_add_remedy(error, "or else use --source stop, which needs no rights");
    return NULL;
}

static void stop_threads(Recorder *recorder)
{
    eventfd_write(recorder->stop_fd, 1);
    g_clear_pointer(&recorder->sampling, g_thread_join);
    g_clear_pointer(&recorder->flushing, g_thread_join);
}

void recorder_free(Recorder *recorder)
{
    if (!recorder)
        return;
    stop_threads(recorder);
    /* The pipeline goes first, because its queue may hold descriptors that the source owns. */
    pipeline_free(recorder->pipeline);
    if (recorder->source)
        recorder->type->close(recorder->source);
    fd_clear(&recorder->stop_fd);
    g_string_free(recorder->passed_over, TRUE);
    g_clear_error(&recorder->error);
    g_free(recorder);
}

const char *recorder_source_name(const Recorder *recorder)
{
    return recorder->type->name;
}

const char *recorder_passed_over(const Recorder *recorder)
{
    return recorder->passed_over->str;
}

char **recorder_wrap_command(Recorder *recorder, char *const *command)
{
    return recorder->type->wrap_command ? recorder->type->wrap_command(recorder->source, command)
                                        : g_strdupv((char **)command);
}

int recorder_stopped_fd(const Recorder *recorder)
{
    return recorder->stop_fd;
}

static bool give_to_sink(Recorder *recorder, Batch *batch, GError **error)
{
    /* g_get_host_name() remembers its first answer, but DHCP may set another name after we start.
     */
    struct utsname system;
    uname(&system);
    /* The wall clock may have been set since the last flush, so it does not measure the length. */
    int64_t before_ns = recorder->flushed_ns, end_ns = clock_read(CLOCK_REALTIME);
    recorder->flushed_ns = clock_read(CLOCK_BOOTTIME);
    Segment segment = {
        .host = g_intern_string(system.nodename),
        .source = recorder->type->name,
        .weighting = recorder->source->weights_by_count ? WEIGHTING_COUNT : WEIGHTING_TIME,
        .start_ns = MAX(end_ns - (recorder->flushed_ns - before_ns), 0),
        .end_ns = end_ns,
    };
    return recorder->options.sink(recorder->options.sink_context, batch, segment, error);
}

static bool flush(Recorder *recorder)
{
    Batch *batch = pipeline_take(recorder->pipeline, &recorder->error);
    recorder->has_pipeline_failed = batch == NULL;
    return batch && give_to_sink(recorder, batch, &recorder->error);
}

static void *flush_regularly(void *data)
{
    Recorder *recorder = data;
    struct pollfd stop = {.fd = recorder->stop_fd, .events = POLLIN};
    for (int wait_ms = recorder->options.first_flush_ms; poll(&stop, 1, wait_ms) <= 0;
         wait_ms = recorder->options.flush_ms)
        if (!flush(recorder))
            eventfd_write(recorder->stop_fd, 1);
    return NULL;
}

static void *sample(void *data)
{
    Recorder *recorder = data;
    recorder->type->run(recorder->source, recorder->stop_fd);
    return NULL;
}

void recorder_start(Recorder *recorder)
{
    recorder->flushed_ns = clock_read(CLOCK_BOOTTIME);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    recorder->sampling = g_thread_new("sampling", sample, recorder);
    recorder->flushing = g_thread_new("flushing", flush_regularly, recorder);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool recorder_finish(Recorder *recorder, GError **error)
{
    stop_threads(recorder);
    if (!recorder->error && flush(recorder))
        return true;
    if (recorder->has_pipeline_failed)
        give_to_sink(recorder, pipeline_salvage(recorder->pipeline), NULL);
    g_propagate_error(error, g_steal_pointer(&recorder->error));
    return false;
}
