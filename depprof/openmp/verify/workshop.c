#include "depprof/openmp/verify/workshop.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/exit_status.h"
#include "base/fd.h"
#include "base/scratch.h"
#include "base/signals.h"
#include "base/spawn.h"
#include "base/syntax.h"
#include "depprof/openmp/verify/tree.h"

/* A slowed run goes on for about this long, and is then stopped for some times as long. */
#define RUNNING_NS (2 * NS_PER_MS)
#define STOPPED_TIMES 5

struct Workshop {
    char *original;
    Scratch *scratch;
    char *copies[2], *at_work;
    int signal_fd, signal;
};

static bool is_source(const char *name)
{
    return source_syntax(name) != SYNTAX_C ||
           g_regex_match_simple("\\.(c|cc|cp|cpp|cxx|c\\+\\+)$", name,
                                G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* Objects that were built with other options, or instrumented, must look old to the build. */
static void touch_sources(const char *folder, GHashTable *files)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, files);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (is_source(name))
            utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
    }
}

Workshop *workshop_open(const char *folder, GError **error)
{
    g_autoptr(GHashTable) files = tree_list(folder, error);
    if (!files)
        return NULL;
    Workshop *workshop = g_new0(Workshop, 1);
    workshop->original = g_strdup(folder);
    workshop->signal_fd = signals_take_over();
    workshop->scratch = scratch_new(error);
    if (workshop->scratch) {
        workshop->copies[COPY_KEPT] = g_build_filename(workshop->scratch, "kept", NULL);
        workshop->copies[COPY_TRIAL] = g_build_filename(workshop->scratch, "trial", NULL);
        workshop->at_work = g_build_filename(workshop->scratch, "copy", NULL);
    }
    if (!workshop->scratch || !tree_copy(folder, workshop->copies[COPY_KEPT], error)) {
        workshop_close(workshop);
        return NULL;
    }
    touch_sources(workshop->copies[COPY_KEPT], files);
    return workshop;
}

void workshop_close(Workshop *workshop)
{
    if (!workshop)
        return;
    scratch_free(workshop->scratch);
    fd_clear(&workshop->signal_fd);
    g_free(workshop->original);
    g_free(workshop->copies[COPY_KEPT]);
    g_free(workshop->copies[COPY_TRIAL]);
    g_free(workshop->at_work);
    g_free(workshop);
}

int workshop_signal(const Workshop *workshop)
{
    return workshop->signal;
}

static bool move(const char *from, const char *to, GError **error)
{
    return rename(from, to) == 0 || fail_errno(error, errno, "cannot rename %s", from);
}

bool workshop_begin_trial(Workshop *workshop, const char *name, const GString *text, GError **error)
{
    const char *trial = workshop->copies[COPY_TRIAL];
    g_autofree char *path = g_build_filename(trial, name, NULL);
    scratch_remove(trial);
    return tree_copy_file(workshop->copies[COPY_KEPT], trial, error) &&
           g_file_set_contents(path, text->str, text->len, error);
}

bool workshop_keep_trial(Workshop *workshop, GError **error)
{
    scratch_remove(workshop->copies[COPY_KEPT]);
    return move(workshop->copies[COPY_TRIAL], workshop->copies[COPY_KEPT], error);
}

/* One command's run in the copy at work. */
typedef struct {
    int wait_status;
    int64_t elapsed_ns;
    GBytes *streams[2];
    GHashTable *before, *after;
    GPtrArray *written;
} Job;

static void job_clear(Job *job)
{
    g_clear_pointer(&job->streams[0], g_bytes_unref);
    g_clear_pointer(&job->streams[1], g_bytes_unref);
    g_clear_pointer(&job->written, g_ptr_array_unref);
    g_clear_pointer(&job->before, g_hash_table_unref);
    g_clear_pointer(&job->after, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static GBytes *map(int fd, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, error);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

static GBytes *map_written(const Workshop *workshop, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(workshop->at_work, name, NULL);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

static int open_nameless(const Workshop *workshop)
{
    g_autofree char *path = g_build_filename(workshop->scratch, "stream", NULL);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    unlink(path);
    return fd;
}

/* Returns whether the command has ended or a signal has come. A limit of 0 is none. */
static bool await(const Workshop *workshop, const ProcessGroup *group, int64_t limit_ns)
{
    struct pollfd waits[] = {{group->fd, POLLIN, 0}, {workshop->signal_fd, POLLIN, 0}};
    struct timespec limit = clock_timespec(limit_ns);
    return TEMP_FAILURE_RETRY(ppoll(waits, G_N_ELEMENTS(waits), limit_ns ? &limit : NULL, NULL));
}

static void await_slowed(const Workshop *workshop, const ProcessGroup *group, int64_t limit_ns)
{
    for (int64_t start_ns = clock_now(), resumed_ns = start_ns;
         !await(workshop, group, RUNNING_NS) && resumed_ns - start_ns < limit_ns;) {
        kill(-group->pid, SIGSTOP);
        await(workshop, group, STOPPED_TIMES * (clock_now() - resumed_ns));
        resumed_ns = clock_now();
        kill(-group->pid, SIGCONT);
    }
}

static bool run_shell(Workshop *workshop, const RunOrder *order, Job *job, GError **error)
{
    AUTO_FD int output = open_nameless(workshop), errors = open_nameless(workshop);
    if (output < 0 || errors < 0)
        return fail_errno(error, errno, "cannot write in %s", workshop->scratch);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "PWD", workshop->at_work, TRUE);
    g_autofree char *threads = g_strdup_printf("%u", order->threads);
    if (order->threads)
        environment = g_environ_setenv(environment, "OMP_NUM_THREADS", threads, TRUE);
    const char *words[] = {"/bin/sh", "-c", order->command, NULL};
    ProcessGroup group = {0};
    int64_t start_ns = clock_now();
    if (!spawn_start(&group,
                     &(SpawnCommand){words, workshop->at_work, environment, -1, output, errors},
                     error))
        return false;
    if (order->is_slowed)
        await_slowed(workshop, &group, order->limit_ns);
    else
        await(workshop, &group, order->limit_ns);
    job->elapsed_ns = clock_now() - start_ns;
    job->wait_status = spawn_end(&group);
    workshop->signal = workshop->signal ?: signals_read(workshop->signal_fd);
    if (workshop->signal)
        return fail(error, "interrupted");
    return (job->streams[0] = map(output, error)) && (job->streams[1] = map(errors, error));
}

static bool begin_job(Workshop *workshop, Copy copy, const RunOrder *order, Job *job,
                      GError **error)
{
    if (!move(workshop->copies[copy], workshop->at_work, error) ||
        !(job->before = tree_list(workshop->at_work, error)) ||
        !run_shell(workshop, order, job, error) ||
        !(job->after = tree_list(workshop->at_work, error)))
        return false;
    job->written = tree_changes(job->before, job->after);
    return true;
}

static const char *find_text(GBytes *bytes, const char *text)
{
    size_t size = 0;
    const char *data = g_bytes_get_data(bytes, &size);
    return size ? memmem(data, size, text, strlen(text)) : NULL;
}

/* The first line that speaks of an error, or else the last. */
static char *complaint_of(const Job *job)
{
    GBytes *stream = job->streams[g_bytes_get_size(job->streams[1]) > 0];
    size_t size = 0;
    const char *text = g_bytes_get_data(stream, &size);
    if (size == 0)
        return wait_status_describe(job->wait_status);
    const char *start = find_text(stream, "rror") ?: text + size - 1;
    while (start > text && start[-1] != '\n')
        start--;
    const char *end = memchr(start, '\n', text + size - start) ?: text + size;
    return g_strndup(start, end - start);
}

bool workshop_build(Workshop *workshop, Copy copy, const char *command, Build *build,
                    GError **error)
{
    g_auto(Job) job = {0};
    if (!begin_job(workshop, copy, &(RunOrder){.command = command}, &job, error))
        return false;
    *build = (Build){0};
    for (guint i = 0; i < job.written->len && !build->made_threads; i++) {
        g_autoptr(GBytes) contents = map_written(workshop, job.written->pdata[i], NULL);
        build->made_threads = contents && (find_text(contents, "GOMP_parallel") ||
                                           find_text(contents, "__kmpc_fork_call"));
    }
    if (!move(workshop->at_work, workshop->copies[copy], error))
        return false;
    build->complaint = job.wait_status ? complaint_of(&job) : NULL;
    return true;
}

/* A mapping outlives its file's name, so the results keep what the run wrote. */
static bool take_back(const Workshop *workshop, const Job *job, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(workshop->at_work, name, NULL);
    g_autofree char *original = g_build_filename(workshop->original, name, NULL);
    unlink(path);
    return !g_hash_table_contains(job->before, name) ||
           !g_file_test(original, G_FILE_TEST_IS_REGULAR) || tree_copy_file(original, path, error);
}

/* They are read, not mapped, because the next run overwrites them. */
static void add_files_outside(Results *results, const char *command, GHashTable *before)
{
    g_autoptr(GHashTable) after = tree_list_named(command);
    g_autoptr(GPtrArray) written = tree_changes(before, after);
    for (guint i = 0; i < written->len; i++) {
        char *text = NULL;
        gsize size = 0;
        g_file_get_contents(written->pdata[i], &text, &size, NULL);
        g_autoptr(GBytes) contents = g_bytes_new_take(text, size);
        results_add(results, written->pdata[i], contents);
    }
}

Results *workshop_run(Workshop *workshop, Copy copy, const RunOrder *order, GError **error)
{
    g_auto(Job) job = {0};
    g_autoptr(GHashTable) outside = tree_list_named(order->command);
    if (!begin_job(workshop, copy, order, &job, error))
        return NULL;
    g_autoptr(Results) results = results_new(job.wait_status, job.elapsed_ns);
    results_add(results, "standard output", job.streams[0]);
    results_add(results, "standard error", job.streams[1]);
    for (guint i = 0; i < job.written->len; i++) {
        g_autoptr(GBytes) contents = map_written(workshop, job.written->pdata[i], error);
        if (!contents || !take_back(workshop, &job, job.written->pdata[i], error))
            return NULL;
        results_add(results, job.written->pdata[i], contents);
    }
    add_files_outside(results, order->command, outside);
    return move(workshop->at_work, workshop->copies[copy], error) ? g_steal_pointer(&results)
                                                                  : NULL;
}
