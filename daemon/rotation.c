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
#define MAX_LIFETIME_NS NS_PER_HOUR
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

struct Rotation {
    const Config *config;
    TargetSet *set;
    Health *health;
    GAsyncQueue *flushes;
    int ready_fd;
    GHashTable *skipped; /* as pipeline_skip_files() takes it */
    int64_t retry_ns, retry_gap_ns;
    const char *logged_source;

    /* These are replaced together. */
    Recorder *recorder; /* NULL while stopped */
    Pipeline *pipeline;
    BatchSymbolizer *symbolizer;
    bool must_resend_locations; /* atomic */
    Hotplug *hotplug;
    guint files, most_files_in_flush;
    int64_t started_ns, flushed_ns;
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

/* The recorder's sink. It symbolizes on the recorder's thread, because that can take minutes. */
static bool queue_flush(void *context, Batch *batch, Segment segment, GError **error G_GNUC_UNUSED)
{
    Rotation *rotation = context;
    if (__atomic_exchange_n(&rotation->must_resend_locations, false, __ATOMIC_RELAXED))
        batch_symbolizer_forget(rotation->symbolizer);
    batch_symbolizer_fill(rotation->symbolizer, batch, rotation->pipeline);
    Flush flush = {batch, segment, list_sampled_files(batch, rotation->pipeline)};
    g_async_queue_push(rotation->flushes, g_memdup2(&flush, sizeof flush));
    eventfd_write(rotation->ready_fd, 1);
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

static void close_recorder(Rotation *rotation)
{
    g_clear_pointer(&rotation->recorder, recorder_free);
    g_clear_pointer(&rotation->symbolizer, batch_symbolizer_free);
    g_clear_pointer(&rotation->hotplug, hotplug_free);
    rotation->health->source = NULL;
}

void rotation_free(Rotation *rotation)
{
    if (!rotation)
        return;
    close_recorder(rotation);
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

static bool open_recorder(Rotation *rotation, GError **error)
{
    const Config *config = rotation->config;
    /* First, so that it sees any CPU that goes after the source has opened its events. */
    rotation->hotplug =
        hotplug_new(config_has_rule(config, RULE_UNIT) || config_has_rule(config, RULE_CGROUP));
    rotation->symbolizer = batch_symbolizer_new();
    rotation->pipeline = pipeline_new(error);
    if (!rotation->pipeline)
        return false;
    pipeline_skip_files(rotation->pipeline, rotation->skipped);
    pipeline_limit_paths(rotation->pipeline, MAX_PATH_STEPS);
    pipeline_set_rate_scale(rotation->pipeline, rotation->health->accounting.rate_scale);
    int flush_ms = (int)(MIN(config->flush_ns, config->window_ns) / NS_PER_MS);
    RecorderOptions options = {
        .source = config->source,
        .target = {config->pid, .overhead = config->overhead, .event = config->event,
                   .set = rotation->set},
        .first_flush_ms = flush_ms,
        .flush_ms = flush_ms,
        .sink = queue_flush,
        .sink_context = rotation,
    };
    rotation->recorder = recorder_open(&options, rotation->pipeline, error);
    return rotation->recorder != NULL;
}

bool rotation_start(Rotation *rotation, GError **error)
{
    health_set_problem(rotation->health, PROBLEM_SAMPLING, NULL, NULL);
    if (!config_has_targets(rotation->config))
        return true;
    rotation->files = rotation->most_files_in_flush = 0;
    rotation->started_ns = rotation->flushed_ns = clock_now();
    if (!open_recorder(rotation, error)) {
        close_recorder(rotation);
        plan_retry(rotation, *error);
        return false;
    }
    const char *source = recorder_source_name(rotation->recorder);
    const char *passed_over = recorder_passed_over(rotation->recorder);
    if (rotation->logged_source != source)
        log_line("sampling with the %s source%s%s", source, *passed_over ? ", because " : "",
                 passed_over);
    rotation->health->source = rotation->logged_source = source;
    recorder_start(rotation->recorder);
    return true;
}

/* If the decoder failed while it read a file, the next one would fail on that file too. */
static void skip_failed_file(Rotation *rotation)
{
    g_autofree char *path = NULL;
    char *identity = pipeline_failed_file(rotation->pipeline, &path);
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
    if (!rotation->recorder)
        return;
    g_autoptr(GError) error = NULL;
    if (!recorder_finish(rotation->recorder, &error)) {
        log_line("%s; the samples since the last flush are lost", error->message);
        rotation->health->decoder_failures++;
        skip_failed_file(rotation);
        plan_retry(rotation, error);
    }
    close_recorder(rotation);
    malloc_trim(0);
}

static bool is_due(const Rotation *rotation)
{
    struct pollfd failed = {recorder_stopped_fd(rotation->recorder), POLLIN, 0};
    return poll(&failed, 1, 0) > 0 ||
           rotation->files > SPARE_FILES + 2 * rotation->most_files_in_flush ||
           (rotation->files > 0 && clock_now() - rotation->started_ns > MAX_LIFETIME_NS) ||
           hotplug_has_happened(rotation->hotplug);
}

void rotation_work(Rotation *rotation)
{
    if (rotation->recorder && is_due(rotation))
        rotation_stop(rotation);
    g_autoptr(GError) error = NULL;
    if (rotation->recorder)
        pipeline_set_rate_scale(rotation->pipeline, rotation->health->accounting.rate_scale);
    else if (clock_now() >= rotation->retry_ns && !rotation_start(rotation, &error))
        log_line("%s", rotation->health->problems[PROBLEM_SAMPLING]);
}

void rotation_forget_failures(Rotation *rotation)
{
    g_assert(!rotation->recorder); /* its threads read `skipped` without a lock */
    g_hash_table_remove_all(rotation->skipped);
    rotation->health->skipped_files = 0;
    rotation->retry_ns = 0;
}

void rotation_resend_locations(Rotation *rotation)
{
    __atomic_store_n(&rotation->must_resend_locations, true, __ATOMIC_RELAXED);
}

int rotation_fd(const Rotation *rotation)
{
    return rotation->ready_fd;
}

Flush *rotation_take(Rotation *rotation)
{
    eventfd_read(rotation->ready_fd, &(eventfd_t){0});
    Flush *flush = g_async_queue_try_pop(rotation->flushes);
    if (flush && rotation->recorder) {
        rotation->flushed_ns = clock_now();
        rotation->files = pipeline_file_count(rotation->pipeline);
        rotation->most_files_in_flush = MAX(rotation->most_files_in_flush, flush->files->len);
    }
    return flush;
}

bool rotation_is_stuck(const Rotation *rotation)
{
    return rotation->recorder &&
           clock_now() - rotation->flushed_ns >= rotation->config->flush_ns + MAX_FLUSH_DELAY_NS;
}
