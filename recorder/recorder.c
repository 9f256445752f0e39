#include "recorder/recorder.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "recorder/locator.h"

enum {
    FIRST_FLUSH_MS = 200, /* early, so that debug information is read while the program runs */
    FLUSH_MS = 1000,
    /* Bounds the memory of a flush on any number of cores. Some dozens still fill a segment. */
    OUTLET_PATH_STEPS = 400000,
};

const SourceType *const recorder_sources[] = {&lbr_source, &lookahead_source, &stop_source,
                                              &bts_source, &exact_source,     NULL};

struct Recorder {
    const SourceType *type;
    Source *source;
    Pipeline *pipeline;
    BatchLocator *locator;
    Store *store;
    Dump *dump;
    Outlet outlet; /* all zero with a store */
    bool forgets_locations;
    int64_t uptime_ns; /* at the last flush */
    Segment segment;
    char *segment_id;
    GString *passed_over;
    int stop_fd;
    GThread *sampling, *flushing;
    uint64_t unstored[COUNTER_COUNT]; /* from batches before the first edge */
    GError *error;

    GMutex lock; /* over the totals */
    uint64_t totals[COUNTER_COUNT];
};

static int module_fd(void *context, uint32_t module)
{
    Recorder *recorder = context;
    return pipeline_module_fd(recorder->pipeline, module);
}

static bool open_source(Recorder *recorder, const SourceType *type, const Target *target,
                        bool is_automatic)
{
    g_autoptr(GError) refusal = NULL;
    recorder->type = type;
    if (target->set && !type->follows_target_sets)
        fail(&refusal, "it follows only one process; use --pid");
    else
        recorder->source = type->open(target, recorder->pipeline, &refusal);
    if (recorder->source)
        return true;
    /* Nobody wants to be told at every run to buy other hardware. */
    if (is_automatic && refusal->code == ENODEV)
        *strchrnul(refusal->message, ';') = '\0';
    g_string_append_printf(recorder->passed_over, "%s%s does not work: %s",
                           recorder->passed_over->len ? "; " : "", type->name, refusal->message);
    return false;
}

/* Takes over `blank`, which says only where the batches go. */
static Recorder *open_recorder(Recorder *blank, const SourceType *type, const Target *target,
                               GError **error)
{
    g_autoptr(Recorder) recorder = blank;
    g_mutex_init(&recorder->lock);
    recorder->passed_over = g_string_new("");
    recorder->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (recorder->stop_fd < 0) {
        fail_errno(error, errno, "cannot start recording");
        return NULL;
    }
    recorder->pipeline = pipeline_new(error);
    if (!recorder->pipeline)
        return NULL;
    if (recorder->outlet.deliver) {
        pipeline_skip_files(recorder->pipeline, recorder->outlet.skipped_files);
        pipeline_limit_paths(recorder->pipeline, OUTLET_PATH_STEPS);
    }
    for (int i = 0; i < (type ? 1 : AUTOMATIC_SOURCES); i++) {
        if (!type && recorder->outlet.deliver && recorder_sources[i] == &stop_source)
            continue;
        if (open_source(recorder, type ? type : recorder_sources[i], target, !type)) {
            recorder->locator = locator_new(module_fd, recorder);
            return g_steal_pointer(&recorder);
        }
    }
    bool could_stop = !type && recorder->outlet.deliver && !target->set;
    fail(error, "%s%s", recorder->passed_over->str,
         could_stop ? "; or else use --source stop, which needs no rights" : "");
    return NULL;
}

Recorder *recorder_open(const SourceType *type, const Target *target, Store *store, Dump *dump,
                        GError **error)
{
    Recorder *blank = g_new0(Recorder, 1);
    blank->store = store;
    blank->dump = dump;
    return open_recorder(blank, type, target, error);
}

Recorder *recorder_open_outlet(const SourceType *type, const Target *target, const Outlet *outlet,
                               GError **error)
{
    Recorder *blank = g_new0(Recorder, 1);
    blank->outlet = *outlet;
    return open_recorder(blank, type, target, error);
}

void recorder_forget_locations(Recorder *recorder)
{
    __atomic_store_n(&recorder->forgets_locations, true, __ATOMIC_RELAXED);
}

void recorder_set_appetite(Recorder *recorder, double appetite)
{
    pipeline_set_rate_scale(recorder->pipeline, appetite);
}

unsigned recorder_file_count(const Recorder *recorder)
{
    return pipeline_file_count(recorder->pipeline);
}

char *recorder_culprit(const Recorder *recorder, char **path)
{
    return pipeline_failed_file(recorder->pipeline, path);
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
    /* First, because its queue may hold descriptors that the source lent it. */
    pipeline_free(recorder->pipeline);
    if (recorder->source)
        recorder->type->close(recorder->source);
    locator_free(recorder->locator);
    fd_clear(&recorder->stop_fd);
    g_string_free(recorder->passed_over, TRUE);
    g_free(recorder->segment_id);
    g_clear_error(&recorder->error);
    g_mutex_clear(&recorder->lock);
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

void recorder_totals(Recorder *recorder, uint64_t *totals)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recorder->lock);
    memcpy(totals, recorder->totals, sizeof recorder->totals);
}

/* Since the last call. The wall clock may have been set meanwhile. */
static int64_t take_elapsed(Recorder *recorder)
{
    int64_t before = recorder->uptime_ns;
    recorder->uptime_ns = clock_read(CLOCK_BOOTTIME);
    return recorder->uptime_ns - before;
}

/* GLib remembers the first name, and DHCP or cloud-init may set another after the daemon starts. */
static const char *host_name(void)
{
    struct utsname system;
    uname(&system);
    return g_intern_string(system.nodename);
}

static void deliver(Recorder *recorder, Batch *batch)
{
    if (__atomic_exchange_n(&recorder->forgets_locations, false, __ATOMIC_RELAXED))
        locator_forget(recorder->locator);
    Segment *segment = &recorder->segment;
    segment->host = host_name();
    segment->end_ns = clock_read(CLOCK_REALTIME);
    segment->start_ns = segment->end_ns - take_elapsed(recorder);
    segment->start_ns = MAX(segment->start_ns, 0);
    locator_fill(recorder->locator, batch);
    recorder->outlet.deliver(harvest_new(batch, *segment, module_fd, recorder),
                             recorder->outlet.context);
}

static bool flush(Recorder *recorder)
{
    g_autoptr(Batch) batch = pipeline_take(recorder->pipeline, &recorder->error);
    if (!batch)
        return false;
    if (recorder->outlet.deliver) {
        deliver(recorder, g_steal_pointer(&batch));
        return true;
    }
    g_mutex_lock(&recorder->lock);
    for (int i = 0; i < COUNTER_COUNT; i++) {
        recorder->totals[i] += batch->counters[i];
        recorder->unstored[i] += batch->counters[i];
    }
    bool has_edges = recorder->totals[COUNTER_EDGES] > 0;
    g_mutex_unlock(&recorder->lock);
    if (!has_edges)
        return true;

    memcpy(batch->counters, recorder->unstored, sizeof batch->counters);
    memset(recorder->unstored, 0, sizeof recorder->unstored);
    locator_fill(recorder->locator, batch);
    recorder->segment.end_ns += take_elapsed(recorder);
    return store_add(recorder->store, &recorder->segment, batch, &recorder->error) &&
           (!recorder->dump || dump_add(recorder->dump, batch, recorder->source->weights_by_count,
                                        recorder->pipeline, module_fd, recorder, &recorder->error));
}

static void *flush_regularly(void *data)
{
    Recorder *recorder = data;
    struct pollfd stop = {.fd = recorder->stop_fd, .events = POLLIN};
    /* A source that holds every branch has little room for them. */
    int interval_ms = recorder->outlet.flush_ms
                          ?: recorder->type == &exact_source ? FIRST_FLUSH_MS
                                                             : FLUSH_MS;
    for (int wait_ms = recorder->outlet.flush_ms ?: FIRST_FLUSH_MS; poll(&stop, 1, wait_ms) <= 0;
         wait_ms = interval_ms)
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
    recorder->segment_id = g_uuid_string_random();
    recorder->segment = (Segment){
        .id = recorder->segment_id,
        .host = host_name(),
        .source = recorder->type->name,
        .weighting = recorder->source->weights_by_count ? WEIGHTING_COUNT : WEIGHTING_TIME,
        .start_ns = clock_read(CLOCK_REALTIME),
    };
    recorder->segment.end_ns = recorder->segment.start_ns;
    take_elapsed(recorder);
    if (recorder->dump)
        dump_set_segment(recorder->dump, recorder->segment_id);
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
        return !recorder->dump || dump_finish(recorder->dump, error);
    if (recorder->outlet.deliver)
        deliver(recorder, pipeline_salvage(recorder->pipeline));
    g_propagate_error(error, g_steal_pointer(&recorder->error));
    return false;
}
