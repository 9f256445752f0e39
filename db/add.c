/* Adding a batch to a segment. */
#include <xxhash.h>

#include "base/error.h"
#include "db/blob.h"
#include "db/catalog.h"
#include "db/clocks.h"
#include "db/endings.h"
#include "db/lineage.h"
#include "db/mispredicts.h"
#include "db/owners.h"
#include "db/path_chunks.h"
#include "db/totals.h"

/* Of two imports of one file, the one that understood more edges has the higher revision. */
static int64_t extend_segment(Store *store, const Segment *segment, const Batch *batch)
{
    g_autofree char *uuid = lineage_open_uuid(store, segment->id);
    Clocks now = clocks_advance(store);
    Stamp stamp = stamp_new(&now, segment->end_ns);
    int64_t id = sql_run(
        store,
        "INSERT INTO segment (uuid, host, source, weighting, start_ns, end_ns, path_floor,"
        " revision, elapsed_ns, order_ns) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)"
        " ON CONFLICT DO UPDATE"
        " SET start_ns = min(start_ns, ?5), end_ns = max(end_ns, ?6), revision = revision + ?8,"
        " elapsed_ns = ?9, order_ns = max(order_ns, ?10)"
        " WHERE (host, source, weighting) = (?2, ?3, ?4) RETURNING id",
        "ttttiiiiii", uuid, segment->host, segment->source, weighting_name(segment->weighting),
        segment->start_ns, segment->end_ns, (int64_t)LOWEST_LEVEL,
        (int64_t)MIN(batch->counters[COUNTER_EDGES], UINT32_MAX) + 1, stamp.elapsed_ns,
        stamp.order_ns);
    if (id == 0)
        sql_fail(store, "segment %s of %s has another host, source or weighting", segment->id,
                 store->path);
    return id;
}

static void add_counters(Store *store, int64_t segment, const Batch *batch)
{
    for (int i = 0; i < COUNTER_COUNT; i++)
        if (batch->counters[i] > 0)
            sql_run(store,
                    "INSERT INTO counter VALUES (?1, ?2, ?3)"
                    " ON CONFLICT DO UPDATE SET value = value + ?3",
                    "iti", segment, counter_info[i].name,
                    (int64_t)MIN(batch->counters[i], INT64_MAX));
}

/* The row of each transfer, or 0 for one that the batch lists but never saw. */
static uint32_t *find_transfer_ids(Store *store, const Batch *batch)
{
    uint32_t *ids = g_new0(uint32_t, batch->transfers->len + 1);
    bool all_counted = true;
    for (guint i = 0; i < batch->transfers->len; i++) {
        const Tally *tally = &g_array_index(batch->transfer_tallies, Tally, i);
        ids[i] = tally->count > 0 || tally->weight > 0;
        all_counted &= ids[i];
    }
    for (guint i = 0; !all_counted && i < batch->steps->len; i++)
        ids[g_array_index(batch->steps, uint32_t, i)] = true;
    for (guint i = 0; i < batch->transfers->len; i++)
        if (ids[i])
            ids[i] =
                catalog_transfer(store->catalog, &g_array_index(batch->transfers, Transfer, i));
    return ids;
}

static void add_tallies(Store *store, int64_t segment, const Batch *batch, const uint32_t *ids)
{
    g_autoptr(GArray) transfers = g_array_new(FALSE, FALSE, sizeof(IdTally));
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(IdTally));
    sqlite3_stmt *row =
        sql_query(store, "SELECT transfers, ranges FROM tally WHERE segment = ?", "i", segment);
    while (sql_next(store, row)) {
        g_autoptr(GBytes) old_transfers = sql_bytes(row, 0), old_ranges = sql_bytes(row, 1);
        if (!blob_to_tallies(old_transfers, transfers) || !blob_to_tallies(old_ranges, ranges))
            sql_damaged(store, "unreadable totals");
    }
    for (guint i = 0; i < batch->transfers->len; i++) {
        IdTally each = {ids[i], g_array_index(batch->transfer_tallies, Tally, i)};
        if (each.id != 0)
            g_array_append_val(transfers, each);
    }
    for (guint i = 0; i < batch->ranges->len; i++) {
        const RangeTally *range = &g_array_index(batch->ranges, RangeTally, i);
        IdTally each = {catalog_range(store->catalog, range), range->tally};
        g_array_append_val(ranges, each);
    }
    tallies_fold(transfers);
    tallies_fold(ranges);
    if (MAX(transfers->len, ranges->len) > MAX_BLOB_TALLIES)
        sql_fail(store, "one recording can hold %d different branches; record a shorter one",
                 MAX_BLOB_TALLIES);
    totals_write(store, segment, transfers, ranges);
}

static void write_run_piece(Store *store, int64_t segment, int64_t thread, GArray *steps)
{
    if (steps->len == 0 || store->error)
        return;
    g_autoptr(GBytes) blob = blob_from_steps((const uint32_t *)steps->data, steps->len);
    sql_run(store, "INSERT INTO run_piece VALUES (NULL, ?, ?, ?)", "iib", segment, thread, blob);
    int64_t total = sql_run(
        store, "UPDATE segment SET run_steps = run_steps + ? WHERE id = ? RETURNING run_steps",
        "ii", (int64_t)steps->len, segment);
    if (total > MAX_RUN_STEPS)
        sql_fail(store,
                 "an exact recording can hold %" G_GINT64_FORMAT
                 " branches; give the program a smaller input",
                 MAX_RUN_STEPS);
    g_array_set_size(steps, 0);
}

static void add_runs(Store *store, int64_t segment, const Batch *batch, const uint32_t *ids)
{
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint32_t thread = 0;
    for (guint i = 0; i < batch->paths->len; i++) {
        const PartialPath *path = &g_array_index(batch->paths, PartialPath, i);
        for (size_t done = 0; path->thread != 0 && done < path->step_count && !store->error;) {
            if (path->thread != thread || pending->len == MAX_BLOB_STEPS)
                write_run_piece(store, segment, thread, pending);
            thread = path->thread;
            size_t used = pending->len, count = MIN(path->step_count - done, MAX_BLOB_STEPS - used);
            uint32_t *to = &g_array_index(g_array_set_size(pending, used + count), uint32_t, used);
            const uint32_t *from = &g_array_index(batch->steps, uint32_t, path->first_step + done);
            for (size_t j = 0; j < count; j++)
                to[j] = ids[from[j]];
            done += count;
        }
    }
    write_run_piece(store, segment, thread, pending);
}

bool store_add(Store *store, const Segment *segment, const Batch *batch, GError **error)
{
    if (!store->catalog)
        return fail(error, "%s is open only for reading", store->path);
    if (segment->start_ns < 0 || segment->end_ns < 0)
        return fail(error, "the clock shows a time before 1970; set it");
    if (!batch_is_valid(batch))
        return fail(error, "the samples hold an impossible weight, branch or range");

    sql_begin_writing(store);
    catalog_begin(store->catalog, batch->modules, segment->start_ns);
    int64_t id = extend_segment(store, segment, batch);
    g_autofree uint32_t *ids = find_transfer_ids(store, batch);
    for (guint i = 0; i < batch->locations->len; i++)
        catalog_add_location(store->catalog, batch->locations->pdata[i]);
    owners_add(store, batch);
    add_counters(store, id, batch);
    add_tallies(store, id, batch, ids);
    mispredicts_add(store, id, batch, ids);
    endings_add(store, id, batch);
    add_runs(store, id, batch, ids);
    uint64_t salt =
        XXH3_64bits_withSeed(batch->transfer_tallies->data,
                             batch->transfer_tallies->len * sizeof(Tally), segment->end_ns);
    if (!store->error)
        path_chunks_add(store, id, batch, ids, salt);
    sql_commit(store);
    return sql_check(store, error);
}
