#include "base/trial/scratch_tree.h"

#include <fcntl.h>
#include <fts.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/exit_status.h"
#include "base/fd.h"
#include "base/folder.h"
#include "base/log.h"
#include "base/scratch.h"
#include "base/signals.h"
#include "base/spawn.h"
#include "base/syntax.h"

/* A slowed run goes on for about this long, and is then stopped for some times as long. */
#define RUNNING_NS (2 * NS_PER_MS)
#define STOPPED_TIMES 5

struct ScratchTree {
    char *original;
    Scratch *scratch;
    char *copies[COPY_ACTIVE + 1];
    int signal_fd, signal;
};

/* Leaves out .git, and the folder that holds our own copies if TMPDIR lies within. */
static bool copy_project(const char *from, const char *to, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(from, 0, error);
    if (!folder)
        return false;
    if (mkdir(to, 0700) != 0)
        return fail_errno(error, errno, "cannot create %s", to);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(from, name, NULL);
        bool holds_copy = g_str_has_prefix(to, path) && to[strlen(path)] == '/';
        if (strcmp(name, ".git") != 0 && !holds_copy && !folder_copy(path, to, error))
            return false;
    }
    return true;
}

/* Objects that were built with other options, or instrumented, must look old to the build. */
static void touch_sources(const char *folder, GHashTable *files)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, files);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (source_is_compiled_alone(name))
            utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
    }
}

/* An absolute link into the user's folder would let a command write there. */
static bool retarget_link(const char *path, const char *original, const char *copy, GError **error)
{
    g_autofree char *target = g_file_read_link(path, NULL),
                    *real = target && *target == '/' ? g_canonicalize_filename(target, NULL) : NULL;
    if (!real || !g_str_has_prefix(real, original) || !strchr("/", real[strlen(original)]))
        return true;
    g_autofree char *moved = g_strconcat(copy, real + strlen(original), NULL);
    return (unlink(path) == 0 && symlink(moved, path) == 0) ||
           fail_errno(error, errno, "cannot change the link %s", path);
}

/* So would a build folder of CMake or Meson, whose files hold absolute paths. It is left out. */
static bool detach_copy(const ScratchTree *tree, char *copy, GError **error)
{
    FTS *walk = fts_open((char *[]){copy, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    bool is_done = walk || fail_errno(error, errno, "cannot read %s", copy);
    for (FTSENT *entry; is_done && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_SL || entry->fts_info == FTS_SLNONE)
            is_done =
                retarget_link(entry->fts_path, tree->original, tree->copies[COPY_ACTIVE], error);
        if (entry->fts_info != FTS_D)
            continue;
        g_autofree char *cmake = g_build_filename(entry->fts_path, "CMakeCache.txt", NULL);
        g_autofree char *meson = g_build_filename(entry->fts_path, "meson-private", NULL);
        if (access(cmake, F_OK) != 0 && access(meson, F_OK) != 0)
            continue;
        is_done =
            entry->fts_level > 0 ||
            fail(error,
                 "this folder is configured by CMake or Meson, so a copy of it would build here; "
                 "start in a clean source folder, and configure in the --build command");
        if (is_done && copy == tree->copies[COPY_BASELINE])
            log_line("the copy leaves out %s, which is configured for this folder; --build must "
                     "configure anew",
                     entry->fts_path + strlen(copy) + 1);
        fts_set(walk, entry, FTS_SKIP);
        folder_remove(entry->fts_path);
    }
    if (walk)
        fts_close(walk);
    return is_done;
}

static bool make_copy(const ScratchTree *tree, TreeCopy copy, GError **error)
{
    g_autoptr(GHashTable) files = folder_list(tree->original, error);
    if (!files || !copy_project(tree->original, tree->copies[copy], error) ||
        !detach_copy(tree, tree->copies[copy], error))
        return false;
    touch_sources(tree->copies[copy], files);
    return true;
}

bool scratch_tree_is_interrupted(const ScratchTree *tree)
{
    return tree->signal != 0;
}

const char *scratch_tree_path(const ScratchTree *tree, TreeCopy copy)
{
    return tree->copies[copy];
}

ScratchTree *scratch_tree_open(const char *folder, GError **error)
{
    ScratchTree *tree = g_new0(ScratchTree, 1);
    tree->original = g_strdup(folder);
    tree->signal_fd = signals_take_over();
    tree->scratch = scratch_new(error);
    if (tree->scratch) {
        tree->copies[COPY_BASELINE] = g_build_filename(tree->scratch, "kept", NULL);
        tree->copies[COPY_TRIAL] = g_build_filename(tree->scratch, "trial", NULL);
        tree->copies[COPY_ACTIVE] = g_build_filename(tree->scratch, "copy", NULL);
    }
    if (!tree->scratch || !make_copy(tree, COPY_BASELINE, error)) {
        scratch_tree_close(tree);
        return NULL;
    }
    return tree;
}

void scratch_tree_close(ScratchTree *tree)
{
    if (!tree)
        return;
    scratch_free(tree->scratch);
    if (tree->signal) {
        log_progress_clear();
        exit(signals_die_by(tree->signal));
    }
    fd_clear(&tree->signal_fd);
    g_free(tree->original);
    g_free(tree->copies[COPY_BASELINE]);
    g_free(tree->copies[COPY_TRIAL]);
    g_free(tree->copies[COPY_ACTIVE]);
    g_free(tree);
}

static bool move(const char *from, const char *to, GError **error)
{
    return rename(from, to) == 0 || fail_errno(error, errno, "cannot rename %s", from);
}

bool scratch_tree_begin_trial(ScratchTree *tree, const char *name, const GString *text,
                              GError **error)
{
    const char *trial = tree->copies[COPY_TRIAL];
    g_autofree char *path = g_build_filename(trial, name, NULL);
    folder_remove(trial);
    return folder_copy(tree->copies[COPY_BASELINE], trial, error) &&
           g_file_set_contents(path, text->str, text->len, error);
}

bool scratch_tree_begin_afresh(ScratchTree *tree, GError **error)
{
    folder_remove(tree->copies[COPY_TRIAL]);
    return make_copy(tree, COPY_TRIAL, error);
}

bool scratch_tree_keep_trial(ScratchTree *tree, GError **error)
{
    folder_remove(tree->copies[COPY_BASELINE]);
    return move(tree->copies[COPY_TRIAL], tree->copies[COPY_BASELINE], error);
}

/* What one command did in the active copy. */
typedef struct {
    int wait_status;
    int64_t elapsed_ns;
    GBytes *streams[2]; /* standard output and standard error */
    FileList *before, *after;
    GPtrArray *written;
} Execution;

static void execution_clear(Execution *execution)
{
    g_clear_pointer(&execution->streams[0], g_bytes_unref);
    g_clear_pointer(&execution->streams[1], g_bytes_unref);
    g_clear_pointer(&execution->written, g_ptr_array_unref);
    g_clear_pointer(&execution->before, g_hash_table_unref);
    g_clear_pointer(&execution->after, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Execution, execution_clear)

static GBytes *map(int fd, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, error);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

static GBytes *map_written(const ScratchTree *tree, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(tree->copies[COPY_ACTIVE], name, NULL);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

static int open_unlinked(const ScratchTree *tree)
{
    g_autofree char *path = g_build_filename(tree->scratch, "stream", NULL);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    unlink(path);
    return fd;
}

/* Returns whether the command has ended or a signal has come. A limit of 0 is none. */
static bool await(const ScratchTree *tree, const ProcessGroup *group, int64_t limit_ns)
{
    struct pollfd waits[] = {{group->fd, POLLIN, 0}, {tree->signal_fd, POLLIN, 0}};
    struct timespec limit = clock_timespec(limit_ns);
    return TEMP_FAILURE_RETRY(ppoll(waits, G_N_ELEMENTS(waits), limit_ns ? &limit : NULL, NULL));
}

static void await_slowed(const ScratchTree *tree, const ProcessGroup *group, int64_t limit_ns)
{
    for (int64_t start_ns = clock_now(), resumed_ns = start_ns;
         !await(tree, group, RUNNING_NS) && resumed_ns - start_ns < limit_ns;) {
        kill(-group->pid, SIGSTOP);
        await(tree, group, STOPPED_TIMES * (clock_now() - resumed_ns));
        resumed_ns = clock_now();
        kill(-group->pid, SIGCONT);
    }
}

static bool run_shell(ScratchTree *tree, const TrialRun *run, Execution *execution, GError **error)
{
    AUTO_FD int output = open_unlinked(tree), errors = open_unlinked(tree);
    if (output < 0 || errors < 0)
        return fail_errno(error, errno, "cannot write in %s", tree->scratch);
    g_auto(GStrv) environment =
        g_environ_setenv(g_get_environ(), "PWD", tree->copies[COPY_ACTIVE], TRUE);
    g_autofree char *threads = g_strdup_printf("%u", run->threads);
    if (run->threads)
        environment = g_environ_setenv(environment, "OMP_NUM_THREADS", threads, TRUE);
    const char *words[] = {"/bin/sh", "-c", run->command, NULL};
    ProcessGroup group = {0};
    int64_t start_ns = clock_now();
    if (!spawn_start(
            &group,
            &(SpawnCommand){words, tree->copies[COPY_ACTIVE], environment, -1, output, errors},
            error))
        return false;
    if (run->is_slowed)
        await_slowed(tree, &group, run->limit_ns);
    else
        await(tree, &group, run->limit_ns);
    execution->elapsed_ns = clock_now() - start_ns;
    execution->wait_status = spawn_end(&group);
    tree->signal = tree->signal ?: signals_read(tree->signal_fd);
    if (tree->signal)
        return fail(error, "interrupted");
    return (execution->streams[0] = map(output, error)) &&
           (execution->streams[1] = map(errors, error));
}

static bool execute(ScratchTree *tree, TreeCopy copy, const TrialRun *run, Execution *execution,
                    GError **error)
{
    if (!move(tree->copies[copy], tree->copies[COPY_ACTIVE], error) ||
        !(execution->before = folder_list(tree->copies[COPY_ACTIVE], error)) ||
        !run_shell(tree, run, execution, error) ||
        !(execution->after = folder_list(tree->copies[COPY_ACTIVE], error)))
        return false;
    execution->written = file_list_changes(execution->before, execution->after);
    return true;
}

static const char *find_text(GBytes *bytes, const char *text)
{
    size_t size = 0;
    const char *data = g_bytes_get_data(bytes, &size);
    return size ? memmem(data, size, text, strlen(text)) : NULL;
}

/* The first line that speaks of an error, or else the last. */
static char *describe_failure(const Execution *execution)
{
    GBytes *stream = execution->streams[g_bytes_get_size(execution->streams[1]) > 0];
    size_t size = 0;
    const char *text = g_bytes_get_data(stream, &size);
    if (size == 0)
        return wait_status_describe(execution->wait_status);
    const char *start = find_text(stream, "rror") ?: text + size - 1;
    while (start > text && start[-1] != '\n')
        start--;
    const char *end = memchr(start, '\n', text + size - start) ?: text + size;
    return g_strndup(start, end - start);
}

bool scratch_tree_build(ScratchTree *tree, TreeCopy copy, const char *command, TrialBuild *build,
                        GError **error)
{
    g_auto(Execution) execution = {0};
    if (!execute(tree, copy, &(TrialRun){.command = command}, &execution, error))
        return false;
    *build = (TrialBuild){0};
    for (guint i = 0; i < execution.written->len && !build->uses_openmp; i++) {
        g_autoptr(GBytes) contents = map_written(tree, execution.written->pdata[i], NULL);
        build->uses_openmp = contents && (find_text(contents, "GOMP_parallel") ||
                                          find_text(contents, "__kmpc_fork_call"));
    }
    if (!move(tree->copies[COPY_ACTIVE], tree->copies[copy], error))
        return false;
    build->failure = execution.wait_status ? describe_failure(&execution) : NULL;
    return true;
}

/* Puts the user's version back, if there is one. The results keep their mapping of the new file. */
static bool undo_write(const ScratchTree *tree, const Execution *execution, const char *name,
                       GError **error)
{
    g_autofree char *path = g_build_filename(tree->copies[COPY_ACTIVE], name, NULL);
    g_autofree char *original = g_build_filename(tree->original, name, NULL);
    unlink(path);
    return !g_hash_table_contains(execution->before, name) ||
           !g_file_test(original, G_FILE_TEST_IS_REGULAR) || folder_copy(original, path, error);
}

/* The regular files that a shell command names by absolute paths. */
static FileList *list_named_files(const char *command)
{
    FileList *files = file_list_new();
    g_auto(GStrv) words = g_strsplit_set(command, " \t\n'\"<>;|&()=", -1);
    for (char **word = words; *word; word++) {
        struct stat status;
        /* /dev/stdout and its like would be our own. */
        if (**word == '/' && !g_str_has_prefix(*word, "/dev/std") &&
            !g_str_has_prefix(*word, "/dev/fd/") && !g_str_has_prefix(*word, "/proc/") &&
            stat(*word, &status) == 0 && S_ISREG(status.st_mode))
            file_list_add(files, *word, &status);
    }
    return files;
}

/* They are read, not mapped, because the next run overwrites them. */
static void add_files_outside(Results *results, const char *command, GHashTable *before)
{
    g_autoptr(GHashTable) after = list_named_files(command);
    g_autoptr(GPtrArray) written = file_list_changes(before, after);
    for (guint i = 0; i < written->len; i++) {
        char *text = NULL;
        gsize size = 0;
        g_file_get_contents(written->pdata[i], &text, &size, NULL);
        g_autoptr(GBytes) contents = g_bytes_new_take(text, size);
        results_add(results, written->pdata[i], contents);
    }
}

Results *scratch_tree_run(ScratchTree *tree, TreeCopy copy, const TrialRun *run, GError **error)
{
    g_auto(Execution) execution = {0};
    g_autoptr(GHashTable) outside = list_named_files(run->command);
    if (!execute(tree, copy, run, &execution, error))
        return NULL;
    g_autoptr(Results) results = results_new(execution.wait_status, execution.elapsed_ns);
    results->complaint = execution.wait_status ? describe_failure(&execution) : NULL;
    results_add(results, "standard output", execution.streams[0]);
    results_add(results, "standard error", execution.streams[1]);
    for (guint i = 0; i < execution.written->len; i++) {
        g_autoptr(GBytes) contents = map_written(tree, execution.written->pdata[i], error);
        if (!contents || !undo_write(tree, &execution, execution.written->pdata[i], error))
            return NULL;
        results_add(results, execution.written->pdata[i], contents);
    }
    add_files_outside(results, run->command, outside);
    return move(tree->copies[COPY_ACTIVE], tree->copies[copy], error) ? g_steal_pointer(&results)
                                                                      : NULL;
}
