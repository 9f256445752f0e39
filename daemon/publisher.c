#include "daemon/publisher.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/signals.h"
#include "daemon/profile_folder.h"

/* Exports earn their CPU time from that of the targets, taken to be at least one busy core. */
#define CREDIT_SHARE 0.0005
#define FIRST_CREDIT_NS (0.5 * NS_PER_SECOND)
#define MAX_CREDIT_NS (30.0 * NS_PER_SECOND)
#define FIRST_ROUND_NS (60 * NS_PER_SECOND)
#define TIME_LIMIT_NS (600 * NS_PER_SECOND)
#define MODULE_FILE "/proc/self/fd/3"

enum {
    MODULE_FD = 3,
    MAX_WAITING = 128,
    MAX_ATTEMPTS = 3,
};

/* A module with samples that its profile lacks. */
typedef struct {
    Module *module;
    int fd;
    uint64_t edges;
    Weighting weighting;
    unsigned failures;
    bool is_due;
} Stale;

struct Publisher {
    GHashTable *stale;  /* by code hash and build id */
    GHashTable *linked; /* the names that a hotter build has taken in this round */
    int64_t round_ns;   /* when the last round began */
    bool has_had_round;
    double credit_ns;

    Stale *exported; /* NULL if no export runs */
    pid_t pid;
    int process_fd, messages_fd;
    int64_t started_ns;
    PublisherState state;
};

static void stale_free(void *data)
{
    Stale *stale = data;
    module_free(stale->module);
    fd_clear(&stale->fd);
    g_free(stale);
}

Publisher *publisher_new(void)
{
    Publisher *publisher = g_new(Publisher, 1);
    *publisher = (Publisher){
        .stale = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, stale_free),
        .linked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .round_ns = clock_now(),
        .credit_ns = FIRST_CREDIT_NS,
        .process_fd = -1,
        .messages_fd = -1,
    };
    return publisher;
}

static void forget_export(Publisher *publisher)
{
    g_clear_pointer(&publisher->exported, stale_free);
    fd_clear(&publisher->process_fd);
    fd_clear(&publisher->messages_fd);
}

void publisher_free(Publisher *publisher)
{
    if (!publisher)
        return;
    if (publisher->exported) {
        kill(publisher->pid, SIGKILL);
        waitpid(publisher->pid, NULL, 0);
    }
    forget_export(publisher);
    g_hash_table_unref(publisher->stale);
    g_hash_table_unref(publisher->linked);
    g_free(publisher->state.problem);
    g_free(publisher);
}

int publisher_fd(const Publisher *publisher)
{
    return publisher->process_fd;
}

const PublisherState *publisher_state(const Publisher *publisher)
{
    return &publisher->state;
}

/* The key of the hottest module that is due, or of the coldest of all. */
static const char *find_extreme(const Publisher *publisher, bool wants_hottest)
{
    const char *found = NULL;
    uint64_t best = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, publisher->stale);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);) {
        const Stale *stale = value;
        if ((stale->is_due || !wants_hottest) &&
            (!found || (stale->edges > best) == wants_hottest)) {
            found = key;
            best = stale->edges;
        }
    }
    return found;
}

static char *key_of(const Module *module)
{
    return g_strconcat(module->code_hash, module->build_id, NULL);
}

void publisher_add(Publisher *publisher, const Config *config, Harvest *harvest)
{
    const Batch *batch = harvest->batch;
    int64_t wall_ns = harvest->segment.end_ns - harvest->segment.start_ns;
    double earned_ns = CREDIT_SHARE * MAX((double)batch->counters[COUNTER_CPU_NS], wall_ns);
    publisher->credit_ns = MIN(publisher->credit_ns + earned_ns, MAX_CREDIT_NS);
    for (guint i = 0; config->profile_folder && i < harvest->files->len; i++) {
        SampledFile *file = &g_array_index(harvest->files, SampledFile, i);
        const Module *module = batch->modules->pdata[file->module];
        g_autofree char *key = key_of(module);
        Stale *stale = g_hash_table_lookup(publisher->stale, key);
        if (!stale) {
            stale = g_new(Stale, 1);
            *stale = (Stale){module_copy(module), -1, .edges = 0};
            g_hash_table_insert(publisher->stale, g_steal_pointer(&key), stale);
        }
        /* The latest, so that a container that has gone is let go. */
        fd_clear(&stale->fd);
        stale->fd = g_steal_fd(&file->fd);
        stale->edges += file->edges;
        stale->weighting = harvest->segment.weighting;
        if (g_hash_table_size(publisher->stale) > MAX_WAITING)
            g_hash_table_remove(publisher->stale, find_extreme(publisher, false));
    }
}

static void prepare_child(void *unused G_GNUC_UNUSED)
{
    signals_restore();
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
}

static bool spawn_export(Publisher *publisher, const Config *config, GError **error)
{
    const Stale *stale = publisher->exported;
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    if (!self)
        return false;
    if (g_mkdir_with_parents(config->profile_folder, 0750) != 0)
        return fail_errno(error, errno, "cannot create %s", config->profile_folder);
    g_autofree char *folder = g_path_get_dirname(self);
    g_autofree char *program = g_build_filename(folder, "pathprof", NULL);
    g_autofree char *output = profile_folder_path(config->profile_folder, stale->module);
    g_autofree char *span =
        g_strdup_printf("%" G_GINT64_FORMAT "s", config->profile_span_ns / NS_PER_SECOND);
    const char *weighting = weighting_name(stale->weighting);
    const char *arguments[] = {program,    "export",    "--db",         config->database,
                               "--binary", MODULE_FILE, "--weighting",  weighting,
                               "--since",  span,        "--format",     "json",
                               "-o",       output,      "--low-memory", NULL};
    publisher->messages_fd = memfd_create("messages", MFD_CLOEXEC);
    if (!g_spawn_async_with_pipes_and_fds(
            NULL, arguments, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL,
            prepare_child, NULL, -1, -1, publisher->messages_fd, &stale->fd, &(int){MODULE_FD}, 1,
            &publisher->pid, NULL, NULL, NULL, error))
        return false;
    publisher->process_fd = pidfd_open(publisher->pid, 0);
    publisher->started_ns = clock_now();
    return true;
}

/* A program that has ended brings no new samples, which would ask for its profile again. */
static void retry_next_round(Publisher *publisher)
{
    Stale *stale = publisher->exported;
    g_autofree char *key = key_of(stale->module);
    if (++stale->failures == MAX_ATTEMPTS || g_hash_table_contains(publisher->stale, key) ||
        g_hash_table_size(publisher->stale) >= MAX_WAITING)
        return;
    stale->is_due = false;
    g_hash_table_insert(publisher->stale, g_steal_pointer(&key),
                        g_steal_pointer(&publisher->exported));
}

static void finish_export(Publisher *publisher, const char *problem)
{
    PublisherState *state = &publisher->state;
    g_autofree char *before = state->problem;
    state->problem = problem ? g_strdup_printf("cannot write the profile of %s: %s",
                                               publisher->exported->module->path, problem)
                             : NULL;
    if (problem && g_strcmp0(before, state->problem) != 0)
        log_line("%s", state->problem);
    state->written += !problem;
    state->failed += problem != NULL;
    if (problem)
        retry_next_round(publisher);
    forget_export(publisher);
}

static char *last_message(int fd)
{
    char text[1024] = "";
    off_t size = lseek(fd, 0, SEEK_END);
    if (pread(fd, text, sizeof text - 1, MAX(size - (off_t)sizeof text + 1, 0)) <= 0)
        return g_strdup("it was killed, or took too long");
    const char *line = strrchr(g_strchomp(text), '\n') ? strrchr(text, '\n') + 1 : text;
    return g_strdup(line + (g_str_has_prefix(line, "pathprof: ") ? strlen("pathprof: ") : 0));
}

static void reap_export(Publisher *publisher, const Config *config)
{
    if (clock_now() - publisher->started_ns > TIME_LIMIT_NS)
        kill(publisher->pid, SIGKILL);
    int status = 0;
    struct rusage usage = {0};
    if (wait4(publisher->pid, &status, WNOHANG, &usage) == 0)
        return;
    publisher->credit_ns -=
        (double)(clock_from_timeval(usage.ru_utime) + clock_from_timeval(usage.ru_stime));
    const Module *module = publisher->exported->module;
    if (status == 0 && config->profile_folder &&
        g_hash_table_add(publisher->linked, profile_folder_name(module)))
        profile_folder_link(config->profile_folder, module);
    g_autofree char *problem = status == 0 ? NULL : last_message(publisher->messages_fd);
    finish_export(publisher, problem);
}

static void begin_round(Publisher *publisher)
{
    publisher->round_ns = clock_now();
    /* The busiest module never waits for credit. */
    publisher->credit_ns = MAX(publisher->credit_ns, 1);
    publisher->has_had_round |= g_hash_table_size(publisher->stale) > 0;
    g_hash_table_remove_all(publisher->linked);
    GHashTableIter each;
    g_hash_table_iter_init(&each, publisher->stale);
    for (void *stale; g_hash_table_iter_next(&each, NULL, &stale);)
        ((Stale *)stale)->is_due = true;
}

void publisher_work(Publisher *publisher, const Config *config, bool may_start)
{
    if (publisher->exported)
        reap_export(publisher, config);
    if (!config->profile_folder) {
        g_hash_table_remove_all(publisher->stale);
        g_clear_pointer(&publisher->state.problem, g_free);
    }
    if (publisher->exported || !may_start || !config->profile_folder)
        return;
    int64_t interval_ns = config->profile_interval_ns;
    if (clock_now() - publisher->round_ns >=
        (publisher->has_had_round ? interval_ns : MIN(interval_ns, FIRST_ROUND_NS)))
        begin_round(publisher);

    const char *next = publisher->credit_ns > 0 ? find_extreme(publisher, true) : NULL;
    g_autofree char *key = NULL;
    if (!next || !g_hash_table_steal_extended(publisher->stale, next, (void **)&key,
                                              (void **)&publisher->exported))
        return;
    g_autoptr(GError) error = NULL;
    if (!spawn_export(publisher, config, &error))
        finish_export(publisher, error->message);
}
