/* A snapshot's transaction, and the segments that it selects. */
#include "db/snapshot_private.h"

#include "base/error.h"
#include "db/blob.h"
#include "db/lineage.h"
#include "db/path_chunks.h"
#include "db/schema.h"

static void read_counters(Store *store, int64_t segment, uint64_t *counters)
{
    sqlite3_stmt *row =
        sql_query(store, "SELECT name, value FROM counter WHERE segment = ?", "i", segment);
    while (sql_next(store, row)) {
        if (sqlite3_column_int64(row, 1) < 0)
            sql_damaged(store, "a negative counter");
        /* A later release may count more without changing the format. */
        for (int i = 0; i < COUNTER_COUNT; i++)
            if (strcmp(sql_text(row, 0), counter_info[i].name) == 0)
                counters[i] = sqlite3_column_int64(row, 1);
    }
}

static void read_segment(Snapshot *snapshot, sqlite3_stmt *row)
{
    Store *store = snapshot->store;
    SegmentRow stored = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 7),
                         sqlite3_column_double(row, 8)};
    bool by_time = strcmp(sql_text(row, 4), weighting_name(WEIGHTING_TIME)) == 0;
    SegmentSummary summary = {
        .segment.id = g_string_chunk_insert(snapshot->strings, sql_text(row, 1)),
        .segment.host = g_string_chunk_insert_const(snapshot->strings, sql_text(row, 2)),
        .segment.source = g_string_chunk_insert_const(snapshot->strings, sql_text(row, 3)),
        .segment.weighting = by_time ? WEIGHTING_TIME : WEIGHTING_COUNT,
        .segment.start_ns = sqlite3_column_int64(row, 5),
        .segment.end_ns = sqlite3_column_int64(row, 6),
        .sampled = stored.path_floor > LOWEST_LEVEL,
        .path_steps = sqlite3_column_int64(row, 9),
        .run_steps = sqlite3_column_int64(row, 10),
        .kept_steps = sqlite3_column_int64(row, 11),
        .recordings = sqlite3_column_int64(row, 12),
    };
    if (strcmp(sql_text(row, 4), weighting_name(summary.segment.weighting)) != 0 ||
        stored.path_floor < LOWEST_LEVEL || stored.path_floor > HIGHEST_LEVEL ||
        !(stored.path_mass >= 0 && stored.path_mass <= MAX_STORED_WEIGHT) ||
        (summary.path_steps | summary.run_steps | summary.kept_steps) > INT64_MAX ||
        (int64_t)summary.recordings < 1 || summary.segment.start_ns < 0 ||
        summary.segment.end_ns < 0)
        sql_damaged(store, "an impossible segment");
    read_counters(store, stored.id, summary.counters);
    g_array_append_val(snapshot->segments, summary);
    g_array_append_val(snapshot->rows, stored);
}

Snapshot *snapshot_open(Store *store, const SegmentFilter *filter, GError **error)
{
    static const SegmentFilter everything;
    filter = filter ?: &everything;
    g_autoptr(Snapshot) snapshot = g_new0(Snapshot, 1);
    snapshot->store = store;
    snapshot->strings = g_string_chunk_new(1024);
    snapshot->segments = g_array_new(FALSE, FALSE, sizeof(SegmentSummary));
    snapshot->rows = g_array_new(FALSE, FALSE, sizeof(SegmentRow));
    snapshot->module_ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    snapshot->module_indices = g_hash_table_new(NULL, NULL);

    if (store->snapshots++ == 0)
        sql_script(store, "BEGIN");
    schema_check(store);
    g_autoptr(GHashTable) aside = lineage_set_aside(store);
    sqlite3_stmt *row = sql_query(
        store,
        "SELECT id, uuid, host, source, weighting, start_ns, end_ns, path_floor, path_mass,"
        " path_steps, run_steps, kept_steps, recordings"
        " FROM segment WHERE (?1 IS NULL OR source = ?1) AND (?2 IS NULL OR weighting = ?2)"
        " AND (?3 = 0 OR end_ns >= ?3) AND (?4 = 0 OR start_ns < ?4) ORDER BY start_ns, uuid",
        "ttii", filter->source, filter->weighting ? weighting_name(*filter->weighting) : NULL,
        filter->since_ns, filter->until_ns);
    while (sql_next(store, row))
        if (filter->latest_ns && sqlite3_column_int64(row, 6) > filter->latest_ns)
            snapshot->in_future++;
        else if (!filter->with_set_aside &&
                 g_hash_table_contains(aside, GSIZE_TO_POINTER(sqlite3_column_int64(row, 0))))
            snapshot->set_aside++;
        else
            read_segment(snapshot, row);
    return sql_check(store, error) ? g_steal_pointer(&snapshot) : NULL;
}

void snapshot_close(Snapshot *snapshot)
{
    if (!snapshot)
        return;
    if (--snapshot->store->snapshots == 0)
        sql_finish(snapshot->store, NULL);
    g_string_chunk_free(snapshot->strings);
    g_array_unref(snapshot->segments);
    g_array_unref(snapshot->rows);
    profile_free(snapshot->profile);
    g_array_unref(snapshot->module_ids);
    g_hash_table_unref(snapshot->module_indices);
    g_free(snapshot->transfer_indices);
    g_free(snapshot);
}

const GArray *snapshot_segments(const Snapshot *snapshot)
{
    return snapshot->segments;
}

uint32_t snapshot_set_aside(const Snapshot *snapshot)
{
    return snapshot->set_aside;
}

uint32_t snapshot_in_future(const Snapshot *snapshot)
{
    return snapshot->in_future;
}

bool snapshot_weighting(const Snapshot *snapshot, Weighting *weighting, GError **error)
{
    const char *sources[] = {[WEIGHTING_TIME] = NULL, [WEIGHTING_COUNT] = NULL};
    for (guint i = 0; i < snapshot->segments->len; i++) {
        const Segment *segment = &g_array_index(snapshot->segments, SegmentSummary, i).segment;
        sources[segment->weighting] = segment->source;
    }
    if (sources[WEIGHTING_TIME] && sources[WEIGHTING_COUNT])
        return fail(error,
                    "%s holds profiles weighted by time (source %s) and by count (source %s), "
                    "which cannot be added up; choose one with --source",
                    snapshot->store->path, sources[WEIGHTING_TIME], sources[WEIGHTING_COUNT]);
    *weighting = sources[WEIGHTING_COUNT] ? WEIGHTING_COUNT : WEIGHTING_TIME;
    return true;
}
