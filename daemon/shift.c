#include "daemon/shift.h"

#include <malloc.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "daemon/hotplug.h"

/* Files that are no longer run are let go after so long, which frees their disk and mount. */
#define LONGEST_SHIFT_NS NS_PER_HOUR
#define LONGEST_RETRY_NS (60 * NS_PER_SECOND)

enum {
    /* Beyond twice as many as one flush has needed, so that a large host never thrashes. */
    SPARE_FILES_IN_SHIFT = 192,
    MAX_SKIPPED_FILES = 4096,
};

struct Shifts {
    pid_t pid;
    TargetSet *roster;
    Recorder *recorder;
    GAsyncQueue *harvests;
    int ready_fd;
    GHashTable *skipped; /* as pipeline_skip_files() takes it */
    Hotplug *hotplug;
    guint files, most_files_in_flush;
    double appetite;
    int64_t started_ns, retry_ns, retry_gap_ns;
    const char *announced;
    ShiftState state;
};

Shifts *shifts_new(pid_t pid, TargetSet *roster)
{
    Shifts *shifts = g_new(Shifts, 1);
    *shifts = (Shifts){
        .pid = pid,
        .appetite = 1,
        .roster = pid ? NULL : roster,
        .harvests = g_async_queue_new_full((GDestroyNotify)harvest_free),
        .ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .skipped = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return shifts;
}

void shifts_free(Shifts *shifts)
{
    if (!shifts)
        return;
    recorder_free(shifts->recorder);
    hotplug_free(shifts->hotplug);
    g_async_queue_unref(shifts->harvests);
    g_hash_table_unref(shifts->skipped);
    fd_clear(&shifts->ready_fd);
    g_free(shifts->state.problem);
    g_free(shifts);
}

/* On the recorder's thread. */
static void deliver(Harvest *harvest, void *context)
{
    Shifts *shifts = context;
    g_async_queue_push(shifts->harvests, harvest);
    eventfd_write(shifts->ready_fd, 1);
}

static bool names_cgroups(const Config *config)
{
    for (guint i = 0; i < config->rules->len; i++)
        if (g_array_index(config->rules, Rule, i).kind != RULE_EXECUTABLE)
            return true;
    return false;
}

/* The first retry is at once, and each later one waits twice as long. */
static void plan_retry(Shifts *shifts, const GError *error)
{
    if (clock_now() - shifts->started_ns > LONGEST_RETRY_NS)
        shifts->retry_gap_ns = 0;
    shifts->retry_ns = clock_now() + shifts->retry_gap_ns;
    shifts->retry_gap_ns = CLAMP(2 * shifts->retry_gap_ns, NS_PER_SECOND, LONGEST_RETRY_NS);
    g_free(shifts->state.problem);
    shifts->state.problem = g_strdup_printf("nothing is sampled: %s", error->message);
}

bool shifts_start(Shifts *shifts, const Config *config, GError **error)
{
    g_clear_pointer(&shifts->state.problem, g_free);
    if (!shifts->pid && config->rules->len == 0)
        return true;
    Target target = {.pid = shifts->pid,
                     .overhead = config->overhead,
                     .event = config->event,
                     .set = shifts->roster};
    Outlet outlet = {(int)(MIN(config->flush_ns, config->window_ns) / NS_PER_MS), shifts->skipped,
                     deliver, shifts};
    hotplug_free(shifts->hotplug);
    shifts->hotplug = hotplug_new(names_cgroups(config));
    shifts->files = shifts->most_files_in_flush = 0;
    shifts->started_ns = clock_now();
    shifts->recorder = recorder_open_outlet(config->source, &target, &outlet, error);
    if (!shifts->recorder) {
        plan_retry(shifts, *error);
        return false;
    }
    shifts->state.source = recorder_source_name(shifts->recorder);
    shifts->state.heard_ns = clock_now();
    const char *passed_over = recorder_passed_over(shifts->recorder);
    if (shifts->announced != shifts->state.source)
        log_line("sampling with the %s source%s%s", shifts->state.source,
                 *passed_over ? ", because " : "", passed_over);
    shifts->announced = shifts->state.source;
    recorder_set_appetite(shifts->recorder, shifts->appetite);
    recorder_start(shifts->recorder);
    return true;
}

static void skip_culprit(Shifts *shifts)
{
    g_autofree char *path = NULL;
    char *identity = recorder_culprit(shifts->recorder, &path);
    if (!identity)
        return;
    if (g_hash_table_size(shifts->skipped) == MAX_SKIPPED_FILES)
        shifts_pardon_files(shifts);
    g_hash_table_add(shifts->skipped, identity);
    shifts->state.skipped_files = g_hash_table_size(shifts->skipped);
    shifts->retry_gap_ns = 0;
    log_line("it was reading %s, which is skipped from now on", path);
}

void shifts_stop(Shifts *shifts)
{
    if (!shifts->recorder)
        return;
    g_autoptr(GError) error = NULL;
    if (!recorder_finish(shifts->recorder, &error)) {
        log_line("%s; the samples since the last flush are lost", error->message);
        shifts->state.failures++;
        skip_culprit(shifts);
        plan_retry(shifts, error);
    }
    g_clear_pointer(&shifts->recorder, recorder_free);
    shifts->state.source = NULL;
    malloc_trim(0);
}

static bool is_over(const Shifts *shifts)
{
    struct pollfd failed = {recorder_stopped_fd(shifts->recorder), POLLIN, 0};
    return poll(&failed, 1, 0) > 0 ||
           shifts->files > SPARE_FILES_IN_SHIFT + 2 * shifts->most_files_in_flush ||
           (shifts->files > 0 && clock_now() - shifts->started_ns > LONGEST_SHIFT_NS) ||
           hotplug_has_happened(shifts->hotplug);
}

void shifts_work(Shifts *shifts, const Config *config)
{
    if (shifts->recorder && is_over(shifts))
        shifts_stop(shifts);
    g_autoptr(GError) error = NULL;
    if (!shifts->recorder && clock_now() >= shifts->retry_ns &&
        !shifts_start(shifts, config, &error))
        log_line("%s", shifts->state.problem);
}

void shifts_pardon_files(Shifts *shifts)
{
    g_hash_table_remove_all(shifts->skipped);
    shifts->state.skipped_files = 0;
    shifts->retry_ns = 0;
}

void shifts_forget_locations(Shifts *shifts)
{
    if (shifts->recorder)
        recorder_forget_locations(shifts->recorder);
}

void shifts_set_appetite(Shifts *shifts, double appetite)
{
    shifts->appetite = appetite;
    if (shifts->recorder)
        recorder_set_appetite(shifts->recorder, appetite);
}

int shifts_fd(const Shifts *shifts)
{
    return shifts->ready_fd;
}

Harvest *shifts_take(Shifts *shifts)
{
    eventfd_read(shifts->ready_fd, &(eventfd_t){0});
    Harvest *harvest = g_async_queue_try_pop(shifts->harvests);
    if (harvest && shifts->recorder) {
        shifts->state.heard_ns = clock_now();
        shifts->files = recorder_file_count(shifts->recorder);
        shifts->most_files_in_flush = MAX(shifts->most_files_in_flush, harvest->files->len);
    }
    return harvest;
}

const ShiftState *shifts_state(const Shifts *shifts)
{
    return &shifts->state;
}
