#include "daemon/rotation.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "daemon/hotplug.h"
#include "recorder/batch_symbolizer.h"
#include "recorder/recorder.h"

/* An open file keeps its disk space and its mount, even when no process runs it any more. */
#define REVIEW_NS NS_PER_HOUR
#define MAX_LIFETIME_NS NS_PER_DAY
#define LOOK_FOR_CPUS_NS (3 * NS_PER_SECOND)
#define MAX_RETRY_GAP_NS (60 * NS_PER_SECOND)
/* Longer than the workers' own time limits, which deal with hostile files. */
#define MAX_FLUSH_DELAY_NS (900 * NS_PER_SECOND)

enum {
    /* Beyond twice as many as one flush has needed, so that a large host never thrashes. */
    SPARE_FILES = 192,
    MAX_SKIPPED_FILES = 4096,
    /* Bounds the memory of a flush on any number of cores. Some dozens still fill a segment. */
    MAX_PATH_STEPS = 400000,
};

/* What is replaced together. */
typedef struct {
    const Rotation *rotation;
    Recorder *recorder;
    Pipeline *pipeline;
    BatchSymbolizer *symbolizer;
    Hotplug *hotplug;
    GHashTable *skipped;        /* a copy, because the recorder's threads read it without a lock */
    bool must_resend_locations; /* atomic */

    GMutex lock;         /* over the rest, which its flushes change */
    GHashTable *sampled; /* the indices of the modules that had edges since the last review */
    guint files, most_files_in_flush;
    int64_t flushed_ns, review_ns;
    bool has_idle_files;
} LiveRecorder;

struct Rotation {
    const Config *config;
    TargetSet *set;
    Health *health;
    GAsyncQueue *flushes;
    int ready_fd;
    GHashTable *skipped; /* as pipeline_skip_files() takes it */
    int64_t started_ns, retry_ns, retry_gap_ns, next_look_ns;
    const char *logged_source;
    LiveRecorder *live; /* NULL while stopped */
};

static void sampled_file_clear(void *file)
{
    fd_clear(&((SampledFile *)file)->fd);
}

static GArray *list_sampled_files(const Batch *batch, Pipeline *pipeline)
{
    g_autofree uint64_t *edges = g_new0(uint64_t, batch->modules->len + 1);
    for (guint i = 0; i < batch->transfers->len; i++) {
        const Transfer *transfer = &g_array_index(batch->transfers, Transfer, i);
        if (transfer_is_edge(transfer) && code_module(transfer->from) == code_module(transfer->to))
            edges[code_module(transfer->from)] +=
                g_array_index(batch->transfer_tallies, Tally, i).count;
    }
    GArray *files = g_array_new(FALSE, FALSE, sizeof(SampledFile));
    g_array_set_clear_func(files, sampled_file_clear);
    for (guint i = 0; i < batch->modules->len; i++) {
        int fd = edges[i] ? fcntl(pipeline_module_fd(pipeline, i), F_DUPFD_CLOEXEC, 0) : -1;
        if (fd >= 0)
            g_array_append_vals(files, &(SampledFile){i, fd, edges[i]}, 1);
    }
    return files;
}

void flush_free(Flush *flush)
{
    if (!flush)
        return;
    batch_free(flush->batch);
    g_array_unref(flush->files);
    g_free(flush);
}

static void note_flush(LiveRecorder *live, const GArray *files)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&live->lock);
    live->flushed_ns = clock_now();
    live->files = pipeline_file_count(live->pipeline);
    live->most_files_in_flush = MAX(live->most_files_in_flush, files->len);
    for (guint i = 0; i < files->len; i++)
        g_hash_table_add(live->sampled,
                         GUINT_TO_POINTER(g_array_index(files, SampledFile, i).module));
    if (live->flushed_ns < live->review_ns)
        return;
    live->review_ns = live->flushed_ns + REVIEW_NS;
    live->has_idle_files = g_hash_table_size(live->sampled) < live->files;
    g_hash_table_remove_all(live->sampled);
}

/* The recorder's sink. It symbolizes on the recorder's thread, because that can take minutes. */
static bool queue_flush(void *context, Batch *batch, Segment segment, GError **error G_GNUC_UNUSED)
{
    LiveRecorder *live = context;
    if (__atomic_exchange_n(&live->must_resend_locations, false, __ATOMIC_RELAXED))
        batch_symbolizer_forget(live->symbolizer);
    batch_symbolizer_fill(live->symbolizer, batch, live->pipeline);
    Flush flush = {batch, segment, list_sampled_files(batch, live->pipeline)};
    note_flush(live, flush.files);
    g_async_queue_push(live->rotation->flushes, g_memdup2(&flush, sizeof flush));
    eventfd_write(live->rotation->ready_fd, 1);
    return true;
}

Rotation *rotation_new(const Config *config, TargetSet *set, Health *health)
{
    Rotation *rotation = g_new(Rotation, 1);
    *rotation = (Rotation){
        .config = config,
        .set = config->pid ? NULL : set,
        .health = health,
        .flushes = g_async_queue_new_full((GDestroyNotify)flush_free),
        .ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .skipped = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return rotation;
}

static void live_recorder_free(LiveRecorder *live)
{
    if (!live)
        return;
    recorder_free(live->recorder);
    batch_symbolizer_free(live->symbolizer);
    hotplug_free(live->hotplug);
    g_hash_table_unref(live->skipped);
    g_hash_table_unref(live->sampled);
    g_mutex_clear(&live->lock);
    g_free(live);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LiveRecorder, live_recorder_free)

void rotation_free(Rotation *rotation)
{
    if (!rotation)
        return;
    live_recorder_free(rotation->live);
    g_async_queue_unref(rotation->flushes);
    g_hash_table_unref(rotation->skipped);
    fd_clear(&rotation->ready_fd);
    g_free(rotation);
}

/* The first retry is at once, and each later one waits twice as long. */
static void plan_retry(Rotation *rotation, const GError *error)
{
    if (clock_now() - rotation->started_ns > MAX_RETRY_GAP_NS)
        rotation->retry_gap_ns = 0;
    rotation->retry_ns = clock_now() + rotation->retry_gap_ns;
    rotation->retry_gap_ns = CLAMP(2 * rotation->retry_gap_ns, NS_PER_SECOND, MAX_RETRY_GAP_NS);
    health_set_problem(rotation->health, PROBLEM_SAMPLING, "nothing is sampled", error);
}

static void copy_identity(void *identity, void *value G_GNUC_UNUSED, void *copy)
{
    g_hash_table_add(copy, g_strdup(identity));
}

static LiveRecorder *live_recorder_start(const Rotation *rotation, GError **error)
{
    const Config *config = rotation->config;
    g_autoptr(LiveRecorder) live = g_new(LiveRecorder, 1);
    *live = (LiveRecorder){
        .rotation = rotation,
        .symbolizer = batch_symbolizer_new(),
        /* First, so that it sees any CPU that goes after the source has opened its events. */
        .hotplug =
            hotplug_new(config_has_rule(config, RULE_UNIT) || config_has_rule(config, RULE_CGROUP)),
        .skipped = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .sampled = g_hash_table_new(NULL, NULL),
        .flushed_ns = clock_now(),
        .review_ns = clock_now() + REVIEW_NS,
    };
    g_mutex_init(&live->lock);
    g_hash_table_foreach(rotation->skipped, copy_identity, live->skipped);
    if (!(live->pipeline = pipeline_new(error)))
        return NULL;
    pipeline_skip_files(live->pipeline, live->skipped);
    pipeline_limit_paths(live->pipeline, MAX_PATH_STEPS);
    pipeline_set_rate_scale(live->pipeline, rotation->health->accounting.rate_scale);
    int flush_ms = (int)(MIN(config->flush_ns, config->window_ns) / NS_PER_MS);
    RecorderOptions options = {
        .source = config->source,
        .target = {config->pid, .overhead = config->overhead, .event = config->event,
                   .set = rotation->set},
        .first_flush_ms = flush_ms,
        .flush_ms = flush_ms,
        .sink = queue_flush,
        .sink_context = live,
    };
    if (!(live->recorder = recorder_open(&options, live->pipeline, error)))
        return NULL;
    recorder_start(live->recorder);
    return g_steal_pointer(&live);
}

static void adopt(Rotation *rotation, LiveRecorder *live)
{
    const char *source = recorder_source_name(live->recorder);
    const char *passed_over = recorder_passed_over(live->recorder);
    if (rotation->logged_source != source)
        log_line("sampling with the %s source%s%s", source, *passed_over ? ", because " : "",
                 passed_over);
    rotation->health->source = rotation->logged_source = source;
    health_set_problem(rotation->health, PROBLEM_SAMPLING, NULL, NULL);
    rotation->started_ns = clock_now();
    rotation->live = live;
}

bool rotation_start(Rotation *rotation, GError **error)
{
    health_set_problem(rotation->health, PROBLEM_SAMPLING, NULL, NULL);
    if (!config_has_targets(rotation->config))
        return true;
    rotation->started_ns = clock_now();
    LiveRecorder *live = live_recorder_start(rotation, error);
    if (live)
        adopt(rotation, live);
    else
        plan_retry(rotation, *error);
    return live != NULL;
}

/* If the decoder failed while it read a file, the next one would fail on that file too. */
static void skip_failed_file(Rotation *rotation, Pipeline *pipeline)
{
    g_autofree char *path = NULL;
    char *identity = pipeline_failed_file(pipeline, &path);
    if (!identity)
        return;
    if (g_hash_table_size(rotation->skipped) == MAX_SKIPPED_FILES)
        g_hash_table_remove_all(rotation->skipped);
    g_hash_table_add(rotation->skipped, identity);
    rotation->health->skipped_files = g_hash_table_size(rotation->skipped);
    rotation->retry_gap_ns = 0;
    log_line("it was reading %s, which is skipped from now on", path);
}

void rotation_stop(Rotation *rotation)
{
    LiveRecorder *live = g_steal_pointer(&rotation->live);
    if (!live)
        return;
    g_autoptr(GError) error = NULL;
    if (!recorder_finish(live->recorder, &error)) {
        log_line("%s; the samples since the last flush are lost", error->message);
        rotation->health->decoder_failures++;
        skip_failed_file(rotation, live->pipeline);
        plan_retry(rotation, error);
    }
    live_recorder_free(live);
    rotation->health->source = NULL;
    malloc_trim(0);
}

static bool has_failed(const LiveRecorder *live)
{
    struct pollfd failed = {recorder_stopped_fd(live->recorder), POLLIN, 0};
    return poll(&failed, 1, 0) > 0;
}

static bool holds_needless_files(LiveRecorder *live)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&live->lock);
    return live->has_idle_files || live->files > SPARE_FILES + 2 * live->most_files_in_flush;
}

static bool have_cpus_changed(Rotation *rotation)
{
    if (clock_now() < rotation->next_look_ns)
        return false;
    rotation->next_look_ns = clock_now() + LOOK_FOR_CPUS_NS;
    return hotplug_has_happened(rotation->live->hotplug);
}

/*
 * Opening a source takes a good part of a second, so the old one samples until the new one does.
 * A thread cannot be stopped by two sources, and if two do not fit, the new one starts afterwards.
 */
static void hand_over(Rotation *rotation)
{
    g_autoptr(GError) error = NULL;
    LiveRecorder *next =
        rotation->config->source == &stop_source ? NULL : live_recorder_start(rotation, &error);
    rotation_stop(rotation);
    if (next)
        adopt(rotation, next);
}

void rotation_work(Rotation *rotation)
{
    if (rotation->live && has_failed(rotation->live))
        rotation_stop(rotation);
    if (rotation->live && (holds_needless_files(rotation->live) || have_cpus_changed(rotation) ||
                           clock_now() - rotation->started_ns > MAX_LIFETIME_NS))
        hand_over(rotation);
    g_autoptr(GError) error = NULL;
    if (rotation->live)
        pipeline_set_rate_scale(rotation->live->pipeline, rotation->health->accounting.rate_scale);
    else if (clock_now() >= rotation->retry_ns && !rotation_start(rotation, &error))
        log_line("%s", rotation->health->problems[PROBLEM_SAMPLING]);
}

void rotation_forget_failures(Rotation *rotation)
{
    g_hash_table_remove_all(rotation->skipped);
    rotation->health->skipped_files = 0;
    rotation->retry_ns = 0;
}

void rotation_resend_locations(Rotation *rotation)
{
    if (rotation->live)
        __atomic_store_n(&rotation->live->must_resend_locations, true, __ATOMIC_RELAXED);
}

int rotation_fd(const Rotation *rotation)
{
    return rotation->ready_fd;
}

int rotation_failure_fd(const Rotation *rotation)
{
    return rotation->live ? recorder_stopped_fd(rotation->live->recorder) : -1;
}

Flush *rotation_take(Rotation *rotation)
{
    eventfd_read(rotation->ready_fd, &(eventfd_t){0});
    return g_async_queue_try_pop(rotation->flushes);
}

bool rotation_is_stuck(const Rotation *rotation)
{
    LiveRecorder *live = rotation->live;
    if (!live)
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&live->lock);
    return clock_now() - live->flushed_ns >= rotation->config->flush_ns + MAX_FLUSH_DELAY_NS;
}
