#include "daemon/storage.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/log.h"
#include "daemon/profile_folder.h"
#include "daemon/target_profile.h"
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
} WaitingBatch;

struct Storage {
    const Config *config;
    Health *health;
    Store *store;
    ino_t inode;
    GQueue backlog; /* WaitingBatch, the oldest first */
    size_t backlog_bytes;
    uint64_t carried[COUNTER_COUNT]; /* of dropped batches, for the next one that is stored */
    bool lacks_locations, has_logged_kept;

    char *segment_id;   /* NULL between windows */
    WaitingBatch first; /* of the open segment; its `batch` has been freed */
    int64_t segment_bytes, next_maintenance_ns;
};

static struct stat file_status(const Storage *storage)
{
    struct stat status;
    return stat(storage->config->database, &status) == 0 ? status : (struct stat){0};
}

static bool is_larger_than(Storage *storage, int64_t bytes)
{
    storage->health->database_bytes = storage->store ? store_bytes(storage->store) : 0;
    return bytes && (int64_t)storage->health->database_bytes > bytes;
}

/* Opens the database anew if someone has removed or replaced the file. */
static bool ensure_open(Storage *storage, GError **error)
{
    if (storage->store && file_status(storage).st_ino == storage->inode)
        return true;
    storage->lacks_locations |= storage->store != NULL;
    g_clear_pointer(&storage->store, store_close);
    g_clear_pointer(&storage->segment_id, g_free);
    /* The store would give a new file mode 0600. If this fails, store_open() says why. */
    int fd = open(storage->config->database, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
    fd_clear(&fd);
    storage->store = store_open(storage->config->database, STORE_WRITE, error);
    if (!storage->store)
        return false;
    store_set_lock_wait(storage->store, LOCK_WAIT_MS);
    storage->inode = file_status(storage).st_ino;
    return true;
}

Storage *storage_open(const Config *config, Health *health, GError **error)
{
    Storage *storage = g_new0(Storage, 1);
    storage->config = config;
    storage->health = health;
    if (ensure_open(storage, error))
        return storage;
    storage_close(storage);
    return NULL;
}

static void remove_oldest(Storage *storage)
{
    WaitingBatch *entry = g_queue_pop_head(&storage->backlog);
    storage->backlog_bytes -= entry->bytes;
    storage->health->waiting_flushes = storage->backlog.length;
    batch_free(entry->batch);
    g_free(entry);
}

void storage_close(Storage *storage)
{
    if (!storage)
        return;
    while (storage->backlog.length > 0)
        remove_oldest(storage);
    store_close(storage->store);
    g_free(storage->segment_id);
    g_free(storage);
}

/* Its samples are counted as lost, and the source positions that it carried are lost with it. */
static void drop_oldest(Storage *storage)
{
    const uint64_t *counters =
        ((WaitingBatch *)g_queue_peek_head(&storage->backlog))->batch->counters;
    for (Counter i = 0; i < COUNTER_COUNT; i++)
        if (counter_info[i].group == COUNTER_GROUP_LOST ||
            (counter_info[i].group == COUNTER_GROUP_TOTAL && i != COUNTER_SAMPLES &&
             i != COUNTER_EDGES))
            storage->carried[i] += counters[i];
    storage->carried[COUNTER_LOST_UNSTORED] += counters[COUNTER_SAMPLES];
    storage->health->unstored_samples += counters[COUNTER_SAMPLES];
    storage->lacks_locations = true;
    remove_oldest(storage);
}

static size_t batch_bytes(const Batch *batch)
{
    return sizeof *batch + batch->transfers->len * (sizeof(Transfer) + sizeof(Tally)) +
           batch->ranges->len * sizeof(RangeTally) + batch->steps->len * sizeof(uint32_t) +
           batch->paths->len * sizeof(PartialPath) +
           batch->instructions->len * sizeof(InstructionTally) +
           ((size_t)batch->locations->len + batch->modules->len + 1) * BYTES_PER_NAME;
}

void storage_add(Storage *storage, Batch *batch, Segment segment)
{
    const Config *config = storage->config;
    /* The timers tick on while the targets are idle, which is not worth a write. */
    const uint64_t idle[COUNTER_COUNT] = {
        [COUNTER_OTHER_TICKS] = batch->counters[COUNTER_OTHER_TICKS],
        [COUNTER_OTHER_OVERHEAD_NS] = batch->counters[COUNTER_OTHER_OVERHEAD_NS],
    };
    if (memcmp(batch->counters, idle, sizeof idle) == 0) {
        for (Counter i = 0; i < COUNTER_COUNT; i++)
            storage->carried[i] += idle[i];
        batch_free(batch);
        return;
    }
    /* A batch belongs to the window that holds most of it, so that windows do not overlap. */
    int64_t middle = segment.start_ns + (segment.end_ns - segment.start_ns) / 2;
    int64_t start = middle - middle % config->window_ns;
    segment.start_ns = MAX(segment.start_ns, start);
    segment.end_ns = MIN(segment.end_ns, start + config->window_ns - 1);

    WaitingBatch entry = {batch, segment, start, clock_now(), batch_bytes(batch)};
    while (storage->backlog.length > 0 &&
           (storage->backlog_bytes + entry.bytes > MAX_BACKLOG_BYTES ||
            entry.added_ns - ((WaitingBatch *)g_queue_peek_head(&storage->backlog))->added_ns >
                MAX_WAIT_NS))
        drop_oldest(storage);
    g_queue_push_tail(&storage->backlog, g_memdup2(&entry, sizeof entry));
    storage->backlog_bytes += entry.bytes;
    storage->health->waiting_flushes = storage->backlog.length;
}

static bool continues_segment(const Storage *storage, const WaitingBatch *entry)
{
    int64_t max_bytes = storage->config->max_bytes;
    const WaitingBatch *first = &storage->first;
    return storage->segment_id && entry->window_start_ns == first->window_start_ns &&
           entry->segment.weighting == first->segment.weighting &&
           strcmp(entry->segment.host, first->segment.host) == 0 &&
           strcmp(entry->segment.source, first->segment.source) == 0 &&
           (!max_bytes || storage->segment_bytes < max_bytes / LEAST_SEGMENTS_IN_LIMIT);
}

static bool commit_oldest(Storage *storage, GError **error)
{
    if (!ensure_open(storage, error))
        return false;
    WaitingBatch *entry = g_queue_peek_head(&storage->backlog);
    if (!continues_segment(storage, entry)) {
        g_free(storage->segment_id);
        storage->segment_id = g_uuid_string_random();
        storage->first = *entry;
        storage->segment_bytes = storage->next_maintenance_ns = 0;
    }
    for (int i = 0; i < COUNTER_COUNT; i++)
        entry->batch->counters[i] += storage->carried[i];
    memset(storage->carried, 0, sizeof storage->carried);
    Segment segment = entry->segment;
    segment.id = storage->segment_id;
    int64_t before = file_status(storage).st_size;
    if (!store_add(storage->store, &segment, entry->batch, error))
        return false;
    storage->segment_bytes += MAX(file_status(storage).st_size - before, 0);
    storage->health->commits++;
    storage->health->committed_ns = clock_read(CLOCK_REALTIME);
    remove_oldest(storage);
    return true;
}

static void log_kept_segments(Storage *storage, const Maintenance *done)
{
    if (done->kept > 0 && !storage->has_logged_kept)
        log_line("keeping the recordings that only the clock calls older than max-age (%u) until "
                 "that much time has been seen to pass; if the date is right, 'pathprof prune "
                 "--trust-clock --max-age' removes them now",
                 done->kept);
    storage->has_logged_kept |= done->kept > 0;
}

/* Rolls up and removes old segments, when that is due or the file is too large. */
static bool maintain(Storage *storage, GError **error)
{
    const Config *config = storage->config;
    /* A quarter of the limit stays free, for the next flush and for the WAL of a removal. */
    Retention retention = {.max_age_ns = config->max_age_ns,
                           .max_bytes = config->max_bytes - config->max_bytes / 4};
    if (!is_larger_than(storage, retention.max_bytes) && clock_now() < storage->next_maintenance_ns)
        return true;
    /* Maintenance spares the open segment, so close one that idle targets have left open. */
    if (clock_now() > storage->first.added_ns + 2 * config->window_ns)
        g_clear_pointer(&storage->segment_id, g_free);
    Maintenance done = {0};
    bool is_done =
        ensure_open(storage, error) &&
        store_maintain(storage->store, &retention, storage->segment_id, 0, &done, error) &&
        (!config->profile_folder ||
         profile_folder_prune(config->profile_folder, storage->store, config->max_age_ns, error));
    storage->lacks_locations |= done.removed > 0;
    if (!is_done)
        return false;
    if (config->profile_folder)
        target_profiles_prune(config->profile_folder);
    log_kept_segments(storage, &done);
    int64_t gap_ns = MIN(config->window_ns, MAX_MAINTENANCE_GAP_NS);
    if (config->profile_folder)
        gap_ns = MIN(gap_ns, config->profile_interval_ns);
    storage->next_maintenance_ns = clock_now() + gap_ns;
    /* If it is still too large, the open segment must be the next to go. */
    if (is_larger_than(storage, retention.max_bytes))
        g_clear_pointer(&storage->segment_id, g_free);
    return true;
}

bool storage_work(Storage *storage)
{
    g_autoptr(GError) error = NULL;
    int64_t end = clock_now() + MAX_WORK_NS;
    /* Maintenance goes on when a commit fails, as it may be what frees the disk. */
    do {
        if (storage->backlog.length > 0)
            commit_oldest(storage, &error);
        maintain(storage, error ? NULL : &error);
    } while (!error && storage->backlog.length > 0 && clock_now() < end);
    Health *health = storage->health;
    health->failed_commits += error != NULL;
    if (!error && health->problems[PROBLEM_STORAGE])
        log_line("the database can be written again");
    if (health_set_problem(health, PROBLEM_STORAGE, NULL, error))
        log_line("%s; new samples wait in memory", health->problems[PROBLEM_STORAGE]);
    bool lacks_locations = storage->lacks_locations && !error;
    storage->lacks_locations &= !lacks_locations;
    return lacks_locations;
}
