/* store_add(): adding a batch to a segment. */
#include <xxhash.h>

#include "base/error.h"
#include "db/catalog.h"
#include "db/clocks.h"
#include "db/connection.h"
#include "db/exact_runs.h"
#include "db/instructions.h"
#include "db/lineage.h"
#include "db/owners.h"
#include "db/path_chunks.h"
#include "db/totals.h"

/*
 * Makes or updates the segment's row. A batch raises the revision by its edges and one more, so of
 * two imports of one file, that which understood more edges counts as the later state.
 */
static int64_t extend_segment(Store *store, const Segment *segment, const Batch *batch)
{
    g_autofree char *uuid = lineage_open_uuid(store, segment->id);
    Clocks now = clocks_advance(store);
    ClockStamp stamp = clock_stamp_new(&now, segment->end_ns);
    int64_t id = sql_run(
        store,
        "INSERT INTO segment (uuid, host, source, weighting, start_ns, end_ns, path_floor,"
        " revision, elapsed_ns, order_ns) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)"
        " ON CONFLICT DO UPDATE"
        " SET start_ns = min(start_ns, ?5), end_ns = max(end_ns, ?6), revision = revision + ?8,"
        " elapsed_ns = ?9, order_ns = max(order_ns, ?10)"
        " WHERE (host, source, weighting) = (?2, ?3, ?4) RETURNING id",
        uuid, segment->host, segment->source, weighting_name(segment->weighting), segment->start_ns,
        segment->end_ns, LOWEST_LEVEL, MIN(batch->counters[COUNTER_EDGES], UINT32_MAX) + 1,
        stamp.elapsed_ns, stamp.order_ns);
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
                    segment, counter_info[i].name, MIN(batch->counters[i], INT64_MAX));
}

/* The id of each transfer, or 0 for one that the batch lists but never saw. */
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
            catalog_ask_transfer(store->catalog, &g_array_index(batch->transfers, Transfer, i),
                                 &ids[i]);
    keys_settle(catalog_keys(store->catalog));
    return ids;
}

static void add_tallies(Store *store, int64_t segment, const Batch *batch, const uint32_t *ids)
{
    g_auto(TallySum) sum = tally_sum_new();
    for (guint i = 0; i < batch->transfers->len; i++)
        if (ids[i] != 0)
            tally_sum_add(&sum, OF_TRANSFERS,
                          (IdTally){ids[i], g_array_index(batch->transfer_tallies, Tally, i)});
    const RangeTally *ranges = (const RangeTally *)batch->ranges->data;
    g_autofree uint32_t *range_ids = g_new(uint32_t, batch->ranges->len + 1);
    for (guint i = 0; i < batch->ranges->len; i++)
        catalog_ask_range(store->catalog, &ranges[i], &range_ids[i]);
    keys_settle(catalog_keys(store->catalog));
    for (guint i = 0; i < batch->ranges->len; i++)
        tally_sum_add(&sum, OF_RANGES, (IdTally){range_ids[i], ranges[i].tally});
    tally_sum_append(&sum, store, segment);
}

static void add_mispredicts(Store *store, int64_t segment, const Batch *batch, const uint32_t *ids)
{
    for (guint i = 0; i < batch->mispredicts->len; i++) {
        Mispredicts each = g_array_index(batch->mispredicts, Mispredicts, i);
        if (each.count > 0)
            sql_run(store,
                    "INSERT INTO mispredict VALUES (?1, ?2, ?3)"
                    " ON CONFLICT DO UPDATE SET count = count + ?3",
                    segment, ids[each.transfer], each.count);
    }
}

static void add_endings(Store *store, int64_t segment, const Batch *batch)
{
    for (guint i = 0; i < batch->endings->len; i++) {
        const EarlyEnd *each = &g_array_index(batch->endings, EarlyEnd, i);
        sql_run(store,
                "INSERT INTO ending VALUES (?1, ?2, ?3, ?4, ?5, ?6)"
                " ON CONFLICT DO UPDATE SET count = count + ?6",
                segment, catalog_module(store->catalog, each->address), code_vaddr(each->address),
                counter_info[each->reason].name, each->instruction, each->count);
    }
}

static void add_instructions(Store *store, int64_t segment, const Batch *batch)
{
    for (guint i = 0; i < batch->instructions->len; i++) {
        const InstructionTally *tally = &g_array_index(batch->instructions, InstructionTally, i);
        instructions_add(store, segment, catalog_module(store->catalog, tally->address), tally);
    }
    instructions_trim(store, segment);
}

static void add_batch(Store *store, const Segment *segment, const Batch *batch)
{
    catalog_begin(store->catalog, batch->modules, segment->start_ns);
    int64_t id = extend_segment(store, segment, batch);
    g_autofree uint32_t *ids = find_transfer_ids(store, batch);
    catalog_add_locations(store->catalog, batch->locations);
    owners_add(store, batch);
    add_counters(store, id, batch);
    add_tallies(store, id, batch, ids);
    add_mispredicts(store, id, batch, ids);
    add_endings(store, id, batch);
    add_instructions(store, id, batch);
    exact_runs_add(store, id, batch, ids);
    uint64_t salt =
        XXH3_64bits_withSeed(batch->transfer_tallies->data,
                             batch->transfer_tallies->len * sizeof(Tally), segment->end_ns);
    if (!store->error)
        path_chunks_add(store, id, batch, ids, salt);
}

bool store_add(Store *store, const Segment *segment, const Batch *batch, GError **error)
{
    if (segment->start_ns < 0 || segment->end_ns < 0)
        return fail(error, "the clock shows a time before 1970; set it");
    if (!batch_is_valid(batch))
        return fail(error, "the samples hold an impossible weight, branch or range");

    if (transaction_begin(store))
        add_batch(store, segment, batch);
    transaction_commit(store);
    return sql_check(store, error);
}
