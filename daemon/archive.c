#include "daemon/archive.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/log.h"
#include "daemon/profile_folder.h"
#include "db/maintain.h"

#define MAX_WAIT_NS NS_PER_HOUR
#define MAX_MAINTENANCE_GAP_NS NS_PER_HOUR
#define MAX_WORK_NS (2 * NS_PER_SECOND)

enum {
    MAX_BACKLOG_BYTES = 24 << 20,
    BYTES_PER_NAME = 256,
    LOCK_WAIT_MS = 500,
    /* Retention removes whole segments, so none may be a large part of the limit. */
    LEAST_SEGMENTS_IN_LIMIT = 8,
};

typedef struct {
    Batch *batch;
    Segment segment; /* without an id */
    int64_t window_start_ns, added_ns;
    size_t bytes;
} Entry;

struct Archive {
    char *path;
    Store *store;
    ino_t inode;
    GQueue backlog;
    size_t backlog_bytes;
    uint64_t carried[COUNTER_COUNT]; /* from batches that were dropped */
    bool lacks_locations, has_told_of_kept;

    char *segment_id; /* NULL between windows */
    Entry first;      /* of the open segment; its batch has gone */
    int64_t segment_bytes, next_maintenance_ns;
    ArchiveState state;
};

static struct stat status_of(const char *path, const char *suffix)
{
    g_autofree char *name = g_strconcat(path, suffix, NULL);
    struct stat status;
    return stat(name, &status) == 0 ? status : (struct stat){0};
}

static int64_t measure(Archive *archive)
{
    archive->state.bytes = archive->store ? store_bytes(archive->store) : 0;
    return (int64_t)archive->state.bytes;
}

/* Also after someone has removed or replaced the file. */
static bool ensure_open(Archive *archive, GError **error)
{
    if (archive->store && status_of(archive->path, "").st_ino == archive->inode)
        return true;
    archive->lacks_locations |= archive->store != NULL;
    g_clear_pointer(&archive->store, store_close);
    g_clear_pointer(&archive->segment_id, g_free);
    /* If this fails, store_open() says why. */
    int fd = open(archive->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
    fd_clear(&fd);
    archive->store = store_open(archive->path, STORE_WRITE, error);
    if (!archive->store)
        return false;
    store_set_lock_wait(archive->store, LOCK_WAIT_MS);
    archive->inode = status_of(archive->path, "").st_ino;
    return true;
}

Archive *archive_open(const char *path, GError **error)
{
    Archive *archive = g_new0(Archive, 1);
    archive->path = g_strdup(path);
    if (ensure_open(archive, error))
        return archive;
    archive_close(archive);
    return NULL;
}

static void remove_oldest(Archive *archive)
{
    Entry *entry = g_queue_pop_head(&archive->backlog);
    archive->backlog_bytes -= entry->bytes;
    archive->state.waiting = archive->backlog.length;
    batch_free(entry->batch);
    g_free(entry);
}

void archive_close(Archive *archive)
{
    if (!archive)
        return;
    while (archive->backlog.length > 0)
        remove_oldest(archive);
    store_close(archive->store);
    g_free(archive->state.problem);
    g_free(archive->segment_id);
    g_free(archive->path);
    g_free(archive);
}

const ArchiveState *archive_state(const Archive *archive)
{
    return &archive->state;
}

static void drop_oldest(Archive *archive)
{
    const uint64_t *counters = ((Entry *)g_queue_peek_head(&archive->backlog))->batch->counters;
    for (Counter i = 0; i < COUNTER_COUNT; i++)
        if (counter_info[i].group == COUNTER_GROUP_LOST || i == COUNTER_CPU_NS ||
            i == COUNTER_OVERHEAD_NS)
            archive->carried[i] += counters[i];
    archive->carried[COUNTER_LOST_UNSTORED] += counters[COUNTER_SAMPLES];
    archive->state.unstored_samples += counters[COUNTER_SAMPLES];
    archive->lacks_locations = true;
    remove_oldest(archive);
}

static size_t batch_bytes(const Batch *batch)
{
    return sizeof *batch + batch->transfers->len * (sizeof(Transfer) + sizeof(Tally)) +
           batch->ranges->len * sizeof(RangeTally) + batch->steps->len * sizeof(uint32_t) +
           batch->paths->len * sizeof(PartialPath) +
           ((size_t)batch->locations->len + batch->modules->len + 1) * BYTES_PER_NAME;
}

void archive_add(Archive *archive, const Config *config, Harvest *harvest)
{
    static const uint64_t idle[COUNTER_COUNT];
    if (memcmp(harvest->batch->counters, idle, sizeof idle) == 0)
        return;
    /* A batch belongs to the window that holds most of it, so that windows do not overlap. */
    Segment segment = harvest->segment;
    int64_t middle = segment.start_ns + (segment.end_ns - segment.start_ns) / 2;
    int64_t start = middle - middle % config->window_ns;
    segment.start_ns = MAX(segment.start_ns, start);
    segment.end_ns = MIN(segment.end_ns, start + config->window_ns - 1);

    Entry entry = {harvest->batch, segment, start, clock_now(), batch_bytes(harvest->batch)};
    harvest->batch = NULL;
    while (
        archive->backlog.length > 0 &&
        (archive->backlog_bytes + entry.bytes > MAX_BACKLOG_BYTES ||
         entry.added_ns - ((Entry *)g_queue_peek_head(&archive->backlog))->added_ns > MAX_WAIT_NS))
        drop_oldest(archive);
    g_queue_push_tail(&archive->backlog, g_memdup2(&entry, sizeof entry));
    archive->backlog_bytes += entry.bytes;
    archive->state.waiting = archive->backlog.length;
}

static bool continues_segment(const Archive *archive, const Config *config, const Entry *entry)
{
    const Entry *first = &archive->first;
    return archive->segment_id && entry->window_start_ns == first->window_start_ns &&
           entry->segment.weighting == first->segment.weighting &&
           strcmp(entry->segment.host, first->segment.host) == 0 &&
           strcmp(entry->segment.source, first->segment.source) == 0 &&
           (!config->max_bytes ||
            archive->segment_bytes < config->max_bytes / LEAST_SEGMENTS_IN_LIMIT);
}

static bool commit_oldest(Archive *archive, const Config *config, GError **error)
{
    if (!ensure_open(archive, error))
        return false;
    Entry *entry = g_queue_peek_head(&archive->backlog);
    if (!continues_segment(archive, config, entry)) {
        g_free(archive->segment_id);
        archive->segment_id = g_uuid_string_random();
        archive->first = *entry;
        archive->segment_bytes = archive->next_maintenance_ns = 0;
    }
    for (int i = 0; i < COUNTER_COUNT; i++)
        entry->batch->counters[i] += archive->carried[i];
    memset(archive->carried, 0, sizeof archive->carried);
    Segment segment = entry->segment;
    segment.id = archive->segment_id;
    int64_t before = status_of(archive->path, "").st_size;
    if (!store_add(archive->store, &segment, entry->batch, error))
        return false;
    archive->segment_bytes += MAX(status_of(archive->path, "").st_size - before, 0);
    archive->state.commits++;
    archive->state.last_commit_ns = clock_read(CLOCK_REALTIME);
    remove_oldest(archive);
    return true;
}

static void tell_of_kept(Archive *archive, const Maintenance *done)
{
    if (done->kept > 0 && !archive->has_told_of_kept)
        log_line("keeping the recordings that only the clock calls older than max-age (%u) until "
                 "that much time has been seen to pass; if the date is right, 'pathprof prune "
                 "--trust-clock --max-age' removes them now",
                 done->kept);
    archive->has_told_of_kept |= done->kept > 0;
}

static bool maintain(Archive *archive, const Config *config, GError **error)
{
    /* Room for the next flush, and for the log of a removal. */
    Retention retention = {.max_age_ns = config->max_age_ns,
                           .max_bytes = config->max_bytes - config->max_bytes / 4};
    bool is_too_big = measure(archive) > (int64_t)retention.max_bytes && config->max_bytes;
    if (!is_too_big && clock_now() < archive->next_maintenance_ns)
        return true;
    /* Targets that have gone idle leave their last segment open. */
    if (clock_now() > archive->first.added_ns + 2 * config->window_ns)
        g_clear_pointer(&archive->segment_id, g_free);
    Maintenance done = {0};
    bool is_done =
        ensure_open(archive, error) &&
        store_maintain(archive->store, &retention, archive->segment_id, 0, &done, error) &&
        (!config->profile_folder ||
         profile_folder_prune(config->profile_folder, archive->store, config->max_age_ns, error));
    archive->lacks_locations |= done.removed > 0;
    if (!is_done)
        return false;
    tell_of_kept(archive, &done);
    int64_t gap_ns = MIN(config->window_ns, MAX_MAINTENANCE_GAP_NS);
    if (config->profile_folder)
        gap_ns = MIN(gap_ns, config->profile_interval_ns);
    archive->next_maintenance_ns = clock_now() + gap_ns;
    if (measure(archive) > (int64_t)retention.max_bytes && config->max_bytes)
        g_clear_pointer(&archive->segment_id, g_free);
    return true;
}

static void note_outcome(ArchiveState *state, const GError *error)
{
    if (error && g_strcmp0(error->message, state->problem) != 0)
        log_line("%s; new samples wait in memory", error->message);
    if (!error && state->problem)
        log_line("the database can be written again");
    g_free(state->problem);
    state->problem = error ? g_strdup(error->message) : NULL;
    state->failed_commits += error != NULL;
}

bool archive_work(Archive *archive, const Config *config)
{
    g_autoptr(GError) error = NULL;
    int64_t end = clock_now() + MAX_WORK_NS;
    /* Maintenance goes on when a commit fails, as it may be what frees the disk. */
    do {
        if (archive->backlog.length > 0)
            commit_oldest(archive, config, &error);
        maintain(archive, config, error ? NULL : &error);
    } while (!error && archive->backlog.length > 0 && clock_now() < end);
    note_outcome(&archive->state, error);
    bool lacks_locations = archive->lacks_locations && !error;
    archive->lacks_locations &= !lacks_locations;
    return lacks_locations;
}
