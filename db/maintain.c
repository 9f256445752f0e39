/* store_maintain(): removal by age, then roll-ups, then removal by size. */
#include "db/maintain_private.h"

#include "db/lineage.h"

enum {
    SEGMENTS_IN_A_STEP = 256,
    /* Only a sweep shows how much a removal gave back, so one follows each such fraction. */
    FRACTION_BETWEEN_SWEEPS = 16,
};

static uint64_t used_bytes(Store *store)
{
    return (sql_run(store, "PRAGMA page_count") - sql_run(store, "PRAGMA freelist_count")) *
           sql_run(store, "PRAGMA page_size");
}

static void remove_segment(Store *store, int64_t segment, const char *reason)
{
    g_autofree char *what = segment_describe(store, segment);
    sql_note(store, "removed %s: %s", what, reason);
    segment_remove(store, segment);
}

/* Removes up to `most` of the oldest, while `bytes` do not suffice. */
static uint32_t remove_oldest(Store *store, const char *open_id, uint64_t bytes, uint32_t most)
{
    uint32_t removed = 0;
    transaction_begin(store);
    for (; removed < most && used_bytes(store) > bytes; removed++) {
        int64_t oldest = sql_run(
            store, "SELECT id FROM segment WHERE uuid IS NOT ? ORDER BY order_ns, uuid LIMIT 1",
            open_id);
        if (oldest == 0)
            break;
        remove_segment(store, oldest, REASON_SIZE);
    }
    return transaction_commit(store) ? removed : 0;
}

#define TOO_OLD " FROM segment WHERE " SQL_AGE " > ?3 AND uuid IS NOT ?4"

static uint32_t remove_some_by_age(Store *store, const char *open_id, AgeBase now, int64_t age_ns)
{
    transaction_begin(store);
    g_autoptr(GArray) rows = sql_list(
        store, sql_query(store, "SELECT id" TOO_OLD " ORDER BY order_ns LIMIT ?5", now.elapsed_ns,
                         now.trusted_ns, age_ns, open_id, SEGMENTS_IN_A_STEP));
    for (guint i = 0; i < rows->len; i++)
        remove_segment(store, g_array_index(rows, int64_t, i), REASON_AGE);
    return transaction_commit(store) ? rows->len : 0;
}

/*
 * Short steps of incremental_vacuum keep the log small, but each searches the list of free pages.
 * So if most pages are free, one commit with auto_vacuum = FULL is quicker. The files may not
 * shrink until a reader of an older state has finished.
 */
static void give_space_back(Store *store)
{
    connection_acquire(store);
    if (2 * sql_run(store, "PRAGMA freelist_count") > sql_run(store, "PRAGMA page_count"))
        sql_script(store, "PRAGMA auto_vacuum = FULL; PRAGMA auto_vacuum = INCREMENTAL");
    for (int64_t before = INT64_MAX, left;
         (left = sql_run(store, "PRAGMA freelist_count")) > 0 && left < before; before = left)
        sql_script(store, "PRAGMA incremental_vacuum(256)");
    sql_script(store, "PRAGMA wal_checkpoint(TRUNCATE)");
    connection_release(store);
}

static uint32_t remove_by_age(Store *store, const char *open_id, AgeBase now, int64_t age_ns)
{
    uint32_t removed = 0, step = 0;
    do {
        step = remove_some_by_age(store, open_id, now, age_ns);
        removed += step;
    } while (step == SEGMENTS_IN_A_STEP);
    if (removed > 0)
        sweep_catalog(store);
    return removed;
}

static uint32_t remove_by_size(Store *store, const char *open_id, uint64_t bytes)
{
    uint32_t removed = 0;
    /* An earlier call may have been killed before its sweep. */
    if (used_bytes(store) > bytes)
        sweep_catalog(store);
    while (used_bytes(store) > bytes) {
        int64_t count = sql_run(store, "SELECT count(*) FROM segment");
        uint32_t step = remove_oldest(store, open_id, bytes, count / FRACTION_BETWEEN_SWEEPS + 1);
        if (step == 0)
            break;
        removed += step;
        sweep_catalog(store);
    }
    return removed;
}

/* Counts what would have gone, or been rolled up, if the date were trusted. */
static void count_kept(Store *store, const Retention *retention, const char *open_id, AgeBase now,
                       int64_t wall_ns, Maintenance *done)
{
    if (retention->max_age_ns > 0)
        done->kept = sql_run(store, "SELECT count(*)" TOO_OLD, now.elapsed_ns, wall_ns,
                             retention->max_age_ns, open_id);
    uint32_t due = roll_up_count_due(store, retention, open_id, (AgeBase){now.elapsed_ns, wall_ns});
    /* Some are due and yet stay apart, such as those that overlap. */
    uint32_t anyway = roll_up_count_due(store, retention, open_id, now);
    done->kept_apart = due - MIN(due, anyway);
}

static void maintain(Store *store, const Retention *retention, const char *open_id,
                     int64_t trusted_ns, Maintenance *done)
{
    transaction_begin(store);
    Clocks clocks = clocks_advance(store);
    transaction_commit(store);
    AgeBase now = {clocks.elapsed_ns, trusted_ns};
    if (retention->max_age_ns > 0) {
        done->removed = remove_by_age(store, open_id, now, retention->max_age_ns);
        done->removed_loop_runs = loop_runs_remove_by_age(store, now, retention->max_age_ns);
    }
    /* Only the date relates several hosts. If it is wrong, a sum still keeps every total. */
    AgeBase for_sums = {now.elapsed_ns, trusted_ns ?: retention->sum_hosts ? clocks.wall_ns : 0};
    done->rolled_up = roll_up_by_schedule(store, retention, open_id, for_sums);
    bool is_too_big = retention->max_bytes > 0 && store_bytes(store) > retention->max_bytes;
    if (is_too_big) {
        done->removed_loop_runs += loop_runs_remove_by_size(store, retention->max_bytes / 2);
        done->removed += remove_by_size(store, open_id, retention->max_bytes / 5 * 4);
    }
    if (is_too_big || done->removed > 0 || done->rolled_up > 0 || done->removed_loop_runs > 0)
        give_space_back(store);
    if (!trusted_ns)
        count_kept(store, retention, open_id, for_sums, clocks.wall_ns, done);
}

bool store_maintain(Store *store, const Retention *retention, const char *open_segment_id,
                    int64_t trusted_ns, Maintenance *done, GError **error)
{
    *done = (Maintenance){0};
    /* It also reads between its transactions, which on a shared database needs the lock. */
    bool is_shared = store->is_shared;
    if (is_shared)
        connection_acquire(store);
    maintain(store, retention, open_segment_id, trusted_ns, done);
    if (is_shared)
        connection_release(store);
    return sql_check(store, error);
}

bool store_age_files(Store *store, GArray *files, GError **error)
{
    transaction_begin(store);
    int64_t now = clocks_advance(store).elapsed_ns;
    int64_t listing = sql_run(store, "SELECT max(listing) + 1 FROM file");
    for (guint i = 0; i < files->len; i++) {
        AgedFile *file = &g_array_index(files, AgedFile, i);
        file->age_ns =
            sql_run(store,
                    "INSERT INTO file VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE"
                    " SET elapsed_ns = iif(modified_ns = ?2, elapsed_ns, ?3), modified_ns = ?2,"
                    " listing = ?4 RETURNING ?3 - elapsed_ns",
                    file->path, file->modified_ns, now, listing);
    }
    sql_run(store, "DELETE FROM file WHERE listing != ?", listing);
    transaction_commit(store);
    return sql_check(store, error);
}
