/* A snapshot's transaction, the segments that it selects, and their counters and endings. */
#include "db/snapshot_private.h"

#include "base/error.h"
#include "db/connection.h"
#include "db/lineage.h"
#include "db/path_chunks.h"
#include "db/schema.h"

/* COUNTER_COUNT if there is none: a later release may count more without changing the format. */
static Counter counter_named(const char *name)
{
    Counter counter = 0;
    while (counter < COUNTER_COUNT && strcmp(counter_info[counter].name, name) != 0)
        counter++;
    return counter;
}

static void read_counters(Store *store, int64_t segment, uint64_t *counters)
{
    sqlite3_stmt *row =
        sql_query(store, "SELECT name, value FROM counter WHERE segment = ?", segment);
    while (sql_next(store, row)) {
        if (sql_int(row, 1) < 0)
            sql_damaged(store, "a negative counter");
        Counter counter = counter_named(sql_text(row, 0));
        if (counter < COUNTER_COUNT)
            counters[counter] = sql_int(row, 1);
    }
}

static void read_segment(Snapshot *snapshot, sqlite3_stmt *row)
{
    Store *store = snapshot->store;
    SegmentRow stored = {sql_int(row, 0), sql_int(row, 7), sqlite3_column_double(row, 8)};
    SegmentSummary summary = {
        .segment.id = g_string_chunk_insert(snapshot->strings, sql_text(row, 1)),
        .segment.host = g_string_chunk_insert_const(snapshot->strings, sql_text(row, 2)),
        .segment.source = g_string_chunk_insert_const(snapshot->strings, sql_text(row, 3)),
        .segment.weighting = weighting_named(sql_text(row, 4)),
        .segment.start_ns = sql_int(row, 5),
        .segment.end_ns = sql_int(row, 6),
        .sampled = stored.path_floor > LOWEST_LEVEL,
        .path_steps = sql_int(row, 9),
        .exact_steps = sql_int(row, 10),
        .kept_steps = sql_int(row, 11),
        .recordings = sql_int(row, 12),
    };
    if (strcmp(sql_text(row, 4), weighting_name(summary.segment.weighting)) != 0 ||
        stored.path_floor < LOWEST_LEVEL || stored.path_floor > HIGHEST_LEVEL ||
        !(stored.path_mass >= 0 && stored.path_mass <= MAX_STORED_WEIGHT) ||
        (summary.path_steps | summary.exact_steps | summary.kept_steps) > INT64_MAX ||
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
    snapshot->locations =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)location_table_free);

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
        filter->source, filter->weighting ? weighting_name(*filter->weighting) : NULL,
        filter->since_ns, filter->until_ns);
    while (sql_next(store, row))
        if (filter->latest_ns && sql_int(row, 6) > filter->latest_ns)
            snapshot->in_future++;
        else if (!filter->with_set_aside &&
                 g_hash_table_contains(aside, GSIZE_TO_POINTER(sql_int(row, 0))))
            snapshot->set_aside++;
        else
            read_segment(snapshot, row);
    return sql_check(store, error) ? g_steal_pointer(&snapshot) : NULL;
}

void snapshot_close(Snapshot *snapshot)
{
    if (!snapshot)
        return;
    if (--snapshot->store->snapshots == 0 && !transaction_end(snapshot->store))
        g_clear_error(&snapshot->store->error);
    g_string_chunk_free(snapshot->strings);
    g_array_unref(snapshot->segments);
    g_array_unref(snapshot->rows);
    profile_free(snapshot->profile);
    g_array_unref(snapshot->module_ids);
    g_hash_table_unref(snapshot->module_indices);
    g_hash_table_unref(snapshot->locations);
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
        const Segment *segment = &summary_at(snapshot->segments, i)->segment;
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

char *snapshot_segments_as_json(const Snapshot *snapshot)
{
    GString *list = g_string_new("[0");
    for (guint i = 0; i < snapshot->rows->len; i++)
        g_string_append_printf(list, ",%" G_GINT64_FORMAT, snapshot_row(snapshot, i)->id);
    return g_string_free(g_string_append_c(list, ']'), FALSE);
}

Location *snapshot_read_location(Snapshot *snapshot, int64_t module, CodeAddress address)
{
    void *key = GSIZE_TO_POINTER(module);
    LocationTable *table = g_hash_table_lookup(snapshot->locations, key);
    if (!table) {
        table = location_table_read(snapshot->store, module);
        g_hash_table_insert(snapshot->locations, key, table);
    }
    Location *location = location_table_get(table, address);
    /* What an error has cut short must not answer later calls. */
    if (snapshot->store->error)
        g_hash_table_remove(snapshot->locations, key);
    return location;
}

GArray *snapshot_endings(Snapshot *snapshot, unsigned most, GError **error)
{
    Store *store = snapshot->store;
    g_autoptr(GArray) places = ending_places_new();
    g_autofree char *segments = snapshot_segments_as_json(snapshot);
    sqlite3_stmt *row = sql_query(
        store,
        "SELECT module, address, reason, min(instruction), sum(count) AS total, path, build_id,"
        " code_hash FROM ending JOIN module ON id = module"
        " WHERE segment IN (SELECT value FROM json_each(?)) GROUP BY module, address, reason"
        " HAVING total > 0 ORDER BY total DESC, build_id, code_hash, address, reason LIMIT ?",
        segments, most);
    while (sql_next(store, row)) {
        Counter reason = counter_named(sql_text(row, 2));
        if (reason == COUNTER_COUNT)
            continue;
        EndingPlace place = {
            reason,
            sql_int(row, 4),
            g_strdup(sql_text(row, 3)),
            module_new(sql_text(row, 5), sql_text(row, 6), sql_text(row, 7)),
            snapshot_read_location(snapshot, sql_int(row, 0), code_vaddr(sql_int(row, 1))),
        };
        g_array_append_val(places, place);
    }
    return sql_check(store, error) ? g_steal_pointer(&places) : NULL;
}
