/* A snapshot's partial paths and exact runs. */
#include "db/snapshot_private.h"

#include <xxhash.h>

#include "db/blob.h"
#include "db/exact_runs.h"
#include "db/path_chunks.h"

/* Turns transfer ids into indices into the profile. */
static bool index_steps(Snapshot *snapshot, GArray *steps)
{
    uint32_t *all = (uint32_t *)steps->data;
    for (size_t i = 0, count = steps->len; i < count; i++) {
        if (all[i] >= snapshot->transfer_id_limit || snapshot->transfer_indices[all[i]] == 0)
            return sql_damaged(snapshot->store, "a path through an unknown branch");
        all[i] = snapshot->transfer_indices[all[i]] - 1;
    }
    return true;
}

static bool read_heads(Store *store, sqlite3_stmt *row, GArray *heads)
{
    g_autoptr(GBytes) blob = sql_bytes(row, 0);
    g_array_set_size(heads, 0);
    return blob_to_heads(blob, heads) || sql_damaged(store, "unreadable paths");
}

static int64_t find_common_floor(Snapshot *snapshot)
{
    g_autofree int64_t *ids = g_new(int64_t, snapshot->rows->len);
    for (guint i = 0; i < snapshot->rows->len; i++)
        ids[i] = snapshot_row(snapshot, i)->id;
    return path_chunks_common_floor(snapshot->store, ids, snapshot->rows->len);
}

/* Sampling keeps the weight of the thinned segments on average; this factor keeps it exactly. */
static double find_scale(Snapshot *snapshot, int64_t common_floor)
{
    Store *store = snapshot->store;
    g_autoptr(GArray) heads = g_array_new(FALSE, FALSE, sizeof(PathHead));
    double offered = 0, kept = 0;
    for (guint i = 0; i < snapshot->rows->len; i++) {
        const SegmentRow *segment = snapshot_row(snapshot, i);
        int64_t floor = MAX(segment->path_floor, common_floor);
        double threshold = level_threshold(floor);
        if (floor == LOWEST_LEVEL)
            continue;
        offered += segment->path_mass;
        sqlite3_stmt *row =
            sql_query(store, "SELECT heads FROM path_chunk WHERE segment = ? AND level >= ?",
                      segment->id, floor);
        while (sql_next(store, row) && read_heads(store, row, heads)) {
            for (guint j = 0; j < heads->len; j++) {
                const PathHead *head = &g_array_index(heads, PathHead, j);
                kept += MAX(head->weight, threshold) * head->step_count;
            }
        }
    }
    return kept > 0 ? offered / kept : 1;
}

static void visit_chunk(const GArray *heads, const uint32_t *steps, int64_t level, int64_t floor,
                        double scale, SampleVisitor visit, void *context)
{
    const PathHead *all = (const PathHead *)heads->data;
    double threshold = level_threshold(floor);
    /* The seed must not come from row ids, which depend on the order of recording. */
    uint64_t seed = XXH3_64bits_withSeed(all, heads->len * sizeof *all, level);
    for (guint i = 0; i < heads->len; steps += all[i++].step_count)
        visit(&(Sample){steps, all[i].step_count, all[i].count,
                        MAX(all[i].weight, threshold) * scale, seed + i},
              context);
}

bool snapshot_each_sample(Snapshot *snapshot, SampleVisitor visit, void *context, GError **error)
{
    if (!snapshot_profile(snapshot, error))
        return false;
    Store *store = snapshot->store;
    g_autoptr(GArray) heads = g_array_new(FALSE, FALSE, sizeof(PathHead));
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    int64_t common_floor = find_common_floor(snapshot);
    double scale = find_scale(snapshot, common_floor);
    for (guint i = 0; i < snapshot->rows->len; i++) {
        const SegmentRow *segment = snapshot_row(snapshot, i);
        int64_t floor = MAX(segment->path_floor, common_floor);
        sqlite3_stmt *row = sql_query(store,
                                      "SELECT heads, steps, step_count, level FROM path_chunk"
                                      " WHERE segment = ? AND level >= ?",
                                      segment->id, floor);
        while (sql_next(store, row) && path_chunk_decode(store, row, heads, steps) &&
               index_steps(snapshot, steps))
            visit_chunk(heads, (const uint32_t *)steps->data, sql_int(row, 3), floor,
                        floor == LOWEST_LEVEL ? 1 : scale, visit, context);
    }
    return sql_check(store, error);
}

typedef struct {
    Snapshot *snapshot;
    ExactRunVisitor visit;
    void *context;
    uint32_t number; /* of the thread, across all segments */
    int64_t thread;  /* as the segment has it, or 0 before its first */
} ExactReader;

static void visit_piece(int64_t thread, GArray *steps, void *context)
{
    ExactReader *reader = context;
    reader->number += thread != reader->thread;
    reader->thread = thread;
    if (index_steps(reader->snapshot, steps))
        reader->visit(reader->number, (const uint32_t *)steps->data, steps->len, reader->context);
}

bool snapshot_each_exact_run(Snapshot *snapshot, ExactRunVisitor visit, void *context,
                             GError **error)
{
    if (!snapshot_profile(snapshot, error))
        return false;
    ExactReader reader = {snapshot, visit, context, .number = 0};
    for (guint i = 0; i < snapshot->rows->len; i++) {
        reader.thread = 0;
        exact_runs_read(snapshot->store, snapshot_row(snapshot, i)->id,
                        summary_at(snapshot->segments, i)->exact_steps, visit_piece, &reader);
    }
    return sql_check(snapshot->store, error);
}
