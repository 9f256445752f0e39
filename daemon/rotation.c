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
} Shift;

struct Rotation {
    const Config *config;
    TargetSet *set;
    Health *health;
    GAsyncQueue *flushes;
    int ready_fd;
    GHashTable *skipped; /* as pipeline_skip_files() takes it */
    int64_t started_ns, retry_ns, retry_gap_ns, next_look_ns;
    const char *logged_source;
    Shift *shift; /* NULL while stopped */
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

static void note_flush(Shift *shift, const GArray *files)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shift->lock);
    shift->flushed_ns = clock_now();
    shift->files = pipeline_file_count(shift->pipeline);
    shift->most_files_in_flush = MAX(shift->most_files_in_flush, files->len);
    for (guint i = 0; i < files->len; i++)
        g_hash_table_add(shift->sampled,
                         GUINT_TO_POINTER(g_array_index(files, SampledFile, i).module));
    if (shift->flushed_ns < shift->review_ns)
        return;
    shift->review_ns = shift->flushed_ns + REVIEW_NS;
    shift->has_idle_files = g_hash_table_size(shift->sampled) < shift->files;
    g_hash_table_remove_all(shift->sampled);
}

/* The recorder's sink. It symbolizes on the recorder's thread, because that can take minutes. */
static bool queue_flush(void *context, Batch *batch, Segment segment, GError **error G_GNUC_UNUSED)
{
    Shift *shift = context;
    if (__atomic_exchange_n(&shift->must_resend_locations, false, __ATOMIC_RELAXED))
        batch_symbolizer_forget(shift->symbolizer);
    batch_symbolizer_fill(shift->symbolizer, batch, shift->pipeline);
    Flush flush = {batch, segment, list_sampled_files(batch, shift->pipeline)};
    note_flush(shift, flush.files);
    g_async_queue_push(shift->rotation->flushes, g_memdup2(&flush, sizeof flush));
    eventfd_write(shift->rotation->ready_fd, 1);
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

static void shift_free(Shift *shift)
{
    if (!shift)
        return;
    recorder_free(shift->recorder);
    batch_symbolizer_free(shift->symbolizer);
    hotplug_free(shift->hotplug);
    g_hash_table_unref(shift->skipped);
    g_hash_table_unref(shift->sampled);
    g_mutex_clear(&shift->lock);
    g_free(shift);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shift, shift_free)

void rotation_free(Rotation *rotation)
{
    if (!rotation)
        return;
    shift_free(rotation->shift);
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

static Shift *shift_start(const Rotation *rotation, GError **error)
{
    const Config *config = rotation->config;
    g_autoptr(Shift) shift = g_new(Shift, 1);
    *shift = (Shift){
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
    g_mutex_init(&shift->lock);
    g_hash_table_foreach(rotation->skipped, copy_identity, shift->skipped);
    if (!(shift->pipeline = pipeline_new(error)))
        return NULL;
    pipeline_skip_files(shift->pipeline, shift->skipped);
    pipeline_limit_paths(shift->pipeline, MAX_PATH_STEPS);
    pipeline_set_rate_scale(shift->pipeline, rotation->health->accounting.rate_scale);
    int flush_ms = (int)(MIN(config->flush_ns, config->window_ns) / NS_PER_MS);
    RecorderOptions options = {
        .source = config->source,
        .target = {config->pid, .overhead = config->overhead, .event = config->event,
                   .set = rotation->set},
        .first_flush_ms = flush_ms,
        .flush_ms = flush_ms,
        .sink = queue_flush,
        .sink_context = shift,
    };
    if (!(shift->recorder = recorder_open(&options, shift->pipeline, error)))
        return NULL;
    recorder_start(shift->recorder);
    return g_steal_pointer(&shift);
}

static void adopt(Rotation *rotation, Shift *shift)
{
    const char *source = recorder_source_name(shift->recorder);
    const char *passed_over = recorder_passed_over(shift->recorder);
    if (rotation->logged_source != source)
        log_line("sampling with the %s source%s%s", source, *passed_over ? ", because " : "",
                 passed_over);
    rotation->health->source = rotation->logged_source = source;
    health_set_problem(rotation->health, PROBLEM_SAMPLING, NULL, NULL);
    rotation->started_ns = clock_now();
    rotation->shift = shift;
}

bool rotation_start(Rotation *rotation, GError **error)
{
    health_set_problem(rotation->health, PROBLEM_SAMPLING, NULL, NULL);
    if (!config_has_targets(rotation->config))
        return true;
    rotation->started_ns = clock_now();
    Shift *shift = shift_start(rotation, error);
    if (shift)
        adopt(rotation, shift);
    else
        plan_retry(rotation, *error);
    return shift != NULL;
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
    Shift *shift = g_steal_pointer(&rotation->shift);
    if (!shift)
        return;
    g_autoptr(GError) error = NULL;
    if (!recorder_finish(shift->recorder, &error)) {
        log_line("%s; the samples since the last flush are lost", error->message);
        rotation->health->decoder_failures++;
        skip_failed_file(rotation, shift->pipeline);
        plan_retry(rotation, error);
    }
    shift_free(shift);
    rotation->health->source = NULL;
    malloc_trim(0);
}

static bool has_failed(const Shift *shift)
{
    struct pollfd failed = {recorder_stopped_fd(shift->recorder), POLLIN, 0};
    return poll(&failed, 1, 0) > 0;
}

static bool holds_needless_files(Shift *shift)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shift->lock);
    return shift->has_idle_files || shift->files > SPARE_FILES + 2 * shift->most_files_in_flush;
}

static bool have_cpus_changed(Rotation *rotation)
{
    if (clock_now() < rotation->next_look_ns)
        return false;
    rotation->next_look_ns = clock_now() + LOOK_FOR_CPUS_NS;
    return hotplug_has_happened(rotation->shift->hotplug);
}

/*
 * Opening a source takes a good part of a second, so the old one samples until the new one does.
 * A thread cannot be stopped by two sources, and if two do not fit, the new one starts afterwards.
 */
static void hand_over(Rotation *rotation)
{
    g_autoptr(GError) error = NULL;
    Shift *next = rotation->config->source == &stop_source ? NULL : shift_start(rotation, &error);
    rotation_stop(rotation);
    if (next)
        adopt(rotation, next);
}

void rotation_work(Rotation *rotation)
{
    if (rotation->shift && has_failed(rotation->shift))
        rotation_stop(rotation);
    if (rotation->shift && (holds_needless_files(rotation->shift) || have_cpus_changed(rotation) ||
                            clock_now() - rotation->started_ns > MAX_LIFETIME_NS))
        hand_over(rotation);
    g_autoptr(GError) error = NULL;
    if (rotation->shift)
        pipeline_set_rate_scale(rotation->shift->pipeline, rotation->health->accounting.rate_scale);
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
    if (rotation->shift)
        __atomic_store_n(&rotation->shift->must_resend_locations, true, __ATOMIC_RELAXED);
}

int rotation_fd(const Rotation *rotation)
{
    return rotation->ready_fd;
}

int rotation_failure_fd(const Rotation *rotation)
{
    return rotation->shift ? recorder_stopped_fd(rotation->shift->recorder) : -1;
}

Flush *rotation_take(Rotation *rotation)
{
    eventfd_read(rotation->ready_fd, &(eventfd_t){0});
    return g_async_queue_try_pop(rotation->flushes);
}

bool rotation_is_stuck(const Rotation *rotation)
{
    Shift *shift = rotation->shift;
    if (!shift)
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shift->lock);
    return clock_now() - shift->flushed_ns >= rotation->config->flush_ns + MAX_FLUSH_DELAY_NS;
}
