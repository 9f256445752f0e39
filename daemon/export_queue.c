#include "daemon/export_queue.h"

#include <poll.h>
#include <signal.h>

#include "base/clock.h"
#include "base/compare.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/log.h"
#include "daemon/export_process.h"
#include "daemon/profile_folder.h"
#include "daemon/target_files.h"
#include "daemon/target_profile.h"

/* Of the targets' CPU time, which is taken to be that of at least one busy core. */
#define CREDIT_SHARE 0.0005
#define FIRST_CREDIT_NS (0.5 * NS_PER_SECOND)
#define MAX_CREDIT_NS (30.0 * NS_PER_SECOND)
#define FIRST_ROUND_NS (60 * NS_PER_SECOND)
#define TIME_LIMIT_NS (600 * NS_PER_SECOND)

enum {
    MAX_PENDING = 128,
    MAX_ATTEMPTS = 3,
};

/* A module with samples that its profile lacks. */
typedef struct {
    Module *module;
    GStrv targets; /* those that were seen to run it */
    int fd;
    uint64_t edges;
    Weighting weighting;
    unsigned failures;
    bool is_due;
} PendingExport;

struct ExportQueue {
    const Config *config;
    TargetSet *set;
    Health *health;
    GPtrArray *pending;   /* PendingExport, one for each module */
    GHashTable *linked;   /* the names whose link a hotter build has taken in this round */
    GHashTable *outdated; /* the targets whose profile lacks that of a module */
    GHashTable *written;  /* those that had their turn in this round */
    GHashTable *thin;     /* those that the log has called too thin */
    int64_t round_ns;     /* when the last round began */
    bool has_had_round;
    double credit_ns;

    /* At most one of these is not NULL. */
    PendingExport *running;
    char *running_target;
    ExportProcess process;
    int64_t started_ns;
};

static void pending_free(void *data)
{
    PendingExport *pending = data;
    module_free(pending->module);
    g_strfreev(pending->targets);
    fd_clear(&pending->fd);
    g_free(pending);
}

static GHashTable *name_set_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static bool is_busy(const ExportQueue *queue)
{
    return queue->running || queue->running_target;
}

ExportQueue *export_queue_new(const Config *config, TargetSet *set, Health *health)
{
    ExportQueue *queue = g_new(ExportQueue, 1);
    *queue = (ExportQueue){
        .config = config,
        .set = set,
        .health = health,
        .pending = g_ptr_array_new_with_free_func(pending_free),
        .linked = name_set_new(),
        .outdated = name_set_new(),
        .written = name_set_new(),
        .thin = name_set_new(),
        .round_ns = clock_now(),
        .credit_ns = FIRST_CREDIT_NS,
    };
    return queue;
}

void export_queue_free(ExportQueue *queue)
{
    if (!queue)
        return;
    if (is_busy(queue))
        export_process_end(&queue->process, NULL);
    g_clear_pointer(&queue->running, pending_free);
    g_free(queue->running_target);
    g_hash_table_unref(queue->outdated);
    g_hash_table_unref(queue->written);
    g_hash_table_unref(queue->thin);
    g_ptr_array_unref(queue->pending);
    g_hash_table_unref(queue->linked);
    g_free(queue);
}

int export_queue_fd(const ExportQueue *queue)
{
    return is_busy(queue) ? queue->process.group.fd : -1;
}

static PendingExport *find_pending(const ExportQueue *queue, const Module *module)
{
    for (guint i = 0; i < queue->pending->len; i++) {
        PendingExport *pending = queue->pending->pdata[i];
        if (module_equal(pending->module, module))
            return pending;
    }
    return NULL;
}

static int hottest_first(const void *left, const void *right)
{
    return COMPARE((*(PendingExport *const *)right)->edges, (*(PendingExport *const *)left)->edges);
}

void export_queue_add(ExportQueue *queue, Flush *flush)
{
    int64_t wall_ns = flush->segment.end_ns - flush->segment.start_ns;
    double earned_ns = CREDIT_SHARE * MAX((double)flush->batch->counters[COUNTER_CPU_NS], wall_ns);
    queue->credit_ns = MIN(queue->credit_ns + earned_ns, MAX_CREDIT_NS);
    g_autoptr(TargetFiles) files = target_files_new(queue->config, queue->set);
    for (guint i = 0; queue->config->profile_folder && i < flush->files->len; i++) {
        SampledFile *file = &g_array_index(flush->files, SampledFile, i);
        const Module *module = flush->batch->modules->pdata[file->module];
        PendingExport *pending = find_pending(queue, module);
        if (!pending) {
            pending = g_new(PendingExport, 1);
            *pending = (PendingExport){module_copy(module),
                                       target_files_find(files, file->fd, module->path), .fd = -1};
            g_ptr_array_add(queue->pending, pending);
        }
        /* Only the latest descriptor is kept, so that an ended container can be unmounted. */
        fd_clear(&pending->fd);
        pending->fd = g_steal_fd(&file->fd);
        pending->edges += file->edges;
        pending->weighting = flush->segment.weighting;
    }
    g_ptr_array_sort(queue->pending, hottest_first);
    g_ptr_array_set_size(queue->pending, (int)MIN(queue->pending->len, MAX_PENDING));
}

static void add_to_targets(ExportQueue *queue, const PendingExport *ended)
{
    const char *folder = queue->config->profile_folder;
    g_auto(GStrv) names = target_profile_names(queue->config);
    bool has_target = false;
    for (char **name = names; *name; name++)
        has_target |= target_profile_has(folder, *name, ended->module) ||
                      g_strv_contains((const char *const *)ended->targets, *name);
    /* The files of brief processes go to all targets, since any may have run them. */
    for (char **name = names; *name; name++) {
        if (!has_target || g_strv_contains((const char *const *)ended->targets, *name))
            target_profile_add(folder, *name, ended->module);
        if (target_profile_has(folder, *name, ended->module))
            g_hash_table_add(queue->outdated, g_strdup(*name));
    }
}

static void finish_target(ExportQueue *queue, const GError *error)
{
    g_autofree char *target = g_steal_pointer(&queue->running_target);
    g_autofree char *context = g_strconcat("cannot write the profile of the target ", target, NULL);
    if (g_error_matches(error, PATHPROF_ERROR, ERROR_NOT_SAMPLED)) {
        if (g_hash_table_add(queue->thin, g_strdup(target)))
            log_line("the target %s has too few samples for a profile so far", target);
    } else if (error) {
        queue->health->failed_profiles++;
        if (health_set_problem(queue->health, PROBLEM_EXPORT, context, error))
            log_line("%s", queue->health->problems[PROBLEM_EXPORT]);
    }
}

/* `error` is NULL if the profile was written. */
static void finish_export(ExportQueue *queue, const GError *error)
{
    PendingExport *ended = g_steal_pointer(&queue->running);
    Health *health = queue->health;
    g_autofree char *context =
        g_strconcat("cannot write the profile of ", ended->module->path, NULL);
    if (health_set_problem(health, PROBLEM_EXPORT, context, error))
        log_line("%s", health->problems[PROBLEM_EXPORT]);
    health->profiles += !error;
    health->failed_profiles += error != NULL;
    if (!error && queue->config->profile_folder &&
        g_hash_table_add(queue->linked, profile_folder_name(ended->module)))
        profile_folder_link(queue->config->profile_folder, ended->module);
    if (!error && queue->config->profile_folder)
        add_to_targets(queue, ended);

    /* A program that has ended brings no new samples, which would ask for its profile again. */
    bool is_retried = error && !g_error_matches(error, PATHPROF_ERROR, ERROR_NOT_SAMPLED) &&
                      ++ended->failures < MAX_ATTEMPTS && !find_pending(queue, ended->module) &&
                      queue->pending->len < MAX_PENDING;
    ended->is_due = false;
    if (is_retried)
        g_ptr_array_add(queue->pending, ended);
    else
        pending_free(ended);
}

static void reap_export(ExportQueue *queue)
{
    /* Even a killed process may not end soon, if it waits for a file system that hangs. */
    if (clock_now() - queue->started_ns > TIME_LIMIT_NS)
        kill(queue->process.group.pid, SIGKILL);
    struct pollfd ended = {export_queue_fd(queue), POLLIN, 0};
    if (poll(&ended, 1, 0) <= 0)
        return;
    g_autoptr(GError) error = NULL;
    int64_t before_ns = clock_children_cpu();
    export_process_end(&queue->process, &error);
    int64_t cpu_ns = clock_children_cpu() - before_ns;
    queue->credit_ns -= (double)cpu_ns;
    queue->health->export_cpu_ns += cpu_ns;
    queue->health->export_pid = 0;
    (queue->running ? finish_export : finish_target)(queue, error);
}

static void start_export(ExportQueue *queue, guint index)
{
    const PendingExport *next = queue->running = g_ptr_array_steal_index(queue->pending, index);
    const char *folder = queue->config->profile_folder;
    g_autofree char *output = profile_folder_path(folder, next->module);
    g_autoptr(GError) error = NULL;
    queue->started_ns = clock_now();
    if (g_mkdir_with_parents(folder, 0750) != 0)
        fail_errno(&error, errno, "cannot create %s", folder);
    else
        export_process_start(&queue->process, queue->config, next->fd, next->weighting, output,
                             &error);
    if (error)
        finish_export(queue, error);
    else
        queue->health->export_pid = queue->process.group.pid;
}

/* A target's first turn in a round does not wait for credit. */
static void start_target(ExportQueue *queue)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, queue->outdated);
    for (void *target; !is_busy(queue) && g_hash_table_iter_next(&each, &target, NULL);) {
        if (!g_hash_table_add(queue->written, g_strdup(target)) && queue->credit_ns <= 0)
            continue;
        g_hash_table_iter_steal(&each);
        queue->running_target = target;
        queue->started_ns = clock_now();
        g_autoptr(GError) error = NULL;
        if (export_process_start_target(&queue->process, queue->config, target, &error))
            queue->health->export_pid = queue->process.group.pid;
        else
            finish_target(queue, error);
    }
}

static void begin_round(ExportQueue *queue)
{
    queue->round_ns = clock_now();
    /* The hottest module never waits for credit. */
    queue->credit_ns = MAX(queue->credit_ns, 1);
    queue->has_had_round |= queue->pending->len > 0;
    g_hash_table_remove_all(queue->linked);
    g_hash_table_remove_all(queue->written);
    for (guint i = 0; i < queue->pending->len; i++) {
        PendingExport *pending = queue->pending->pdata[i];
        pending->is_due = true;
        target_profiles_note_sampled(queue->config, pending->module);
    }
    g_ptr_array_sort(queue->pending, hottest_first);
}

void export_queue_work(ExportQueue *queue)
{
    const Config *config = queue->config;
    if (is_busy(queue))
        reap_export(queue);
    if (!config->profile_folder) {
        g_ptr_array_set_size(queue->pending, 0);
        health_set_problem(queue->health, PROBLEM_EXPORT, NULL, NULL);
    }
    if (is_busy(queue) || queue->health->waiting_flushes > 0 || !config->profile_folder)
        return;
    int64_t interval_ns = config->profile_interval_ns;
    bool is_over = clock_now() - queue->round_ns >=
                   (queue->has_had_round ? interval_ns : MIN(interval_ns, FIRST_ROUND_NS));
    /* Where the modules take longer than a round, the targets must still get their turn. */
    if (is_over)
        start_target(queue);
    if (is_busy(queue))
        return;
    if (is_over)
        begin_round(queue);
    for (guint i = 0; queue->credit_ns > 0 && i < queue->pending->len; i++)
        if (((PendingExport *)queue->pending->pdata[i])->is_due) {
            start_export(queue, i);
            return;
        }
    start_target(queue);
}
