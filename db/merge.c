/* Deciding which segments a merge adds and replaces. */
#include "db/merge.h"

#include "db/connection.h"
#include "db/copier.h"
#include "db/lineage.h"
#include "db/loop_rows.h"
#include "db/segments.h"
#include "db/snapshot_private.h"

/* What a segment of the output has in common with an incoming one, in numbers of recordings. */
typedef struct {
    int64_t segment;
    uint64_t not_earlier, not_later;
} Relative;

static void meet(GHashTable *relatives, int64_t segment, int64_t own, int64_t incoming)
{
    Relative *relative = g_hash_table_lookup(relatives, &segment);
    if (!relative) {
        relative = g_memdup2(&(Relative){.segment = segment}, sizeof *relative);
        g_hash_table_add(relatives, relative);
    }
    relative->not_earlier += own >= incoming;
    relative->not_later += own <= incoming;
}

/* A set of Relative. */
static GHashTable *find_relatives(Store *out, Store *in, int64_t segment, uint64_t recordings)
{
    GHashTable *relatives = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    uint64_t count = 0;
    sqlite3_stmt *row = lineage_query(in, segment);
    for (; sql_next(in, row); count++) {
        int64_t revision = sqlite3_column_int64(row, 1);
        if (revision < 1 || revision > MAX_REVISION)
            sql_damaged(in, "an impossible revision");
        sqlite3_stmt *holder =
            sql_query(out,
                      "SELECT segment, revision FROM rolled_up WHERE uuid = ?1 UNION ALL"
                      " SELECT id, revision FROM segment WHERE uuid = ?1 AND recordings = 1",
                      "t", sql_text(row, 0));
        while (sql_next(out, holder))
            meet(relatives, sqlite3_column_int64(holder, 0), sqlite3_column_int64(holder, 1),
                 revision);
    }
    if (count != recordings)
        sql_damaged(in, "a roll-up that does not list its recordings");
    return relatives;
}

static bool is_covered(Store *out, const Relative *relative)
{
    return relative->not_later == (uint64_t)sql_run(out,
                                                    "SELECT recordings FROM segment WHERE id = ?",
                                                    "i", relative->segment);
}

/* One file that two hosts imported differs in its labels, and order must not choose among them. */
static bool has_lower_labels(Store *out, const Segment *incoming, int64_t segment)
{
    return sql_run(out, "SELECT (?, ?, ?) < (start_ns, end_ns, host) FROM segment WHERE id = ?",
                   "iiti", incoming->start_ns, incoming->end_ns, incoming->host, segment);
}

static bool is_known(Store *out, const GPtrArray *relatives, const SegmentSummary *incoming)
{
    for (guint i = 0; i < relatives->len; i++) {
        const Relative *relative = relatives->pdata[i];
        if (relative->not_earlier == incoming->recordings)
            return !is_covered(out, relative) ||
                   !has_lower_labels(out, &incoming->segment, relative->segment);
    }
    return false;
}

static void list_key(void *key, void *value G_GNUC_UNUSED, void *list)
{
    g_ptr_array_add(list, key);
}

static void merge_segment(Store *out, Store *in, Copier *copier, int64_t segment,
                          const SegmentSummary *incoming, Merged *merged)
{
    g_autoptr(GHashTable) set = find_relatives(out, in, segment, incoming->recordings);
    g_autoptr(GPtrArray) relatives = g_ptr_array_new();
    g_hash_table_foreach(set, list_key, relatives);
    if (is_known(out, relatives, incoming)) {
        merged->known++;
        return;
    }
    for (guint i = relatives->len; i-- > 0;) {
        const Relative *relative = relatives->pdata[i];
        if (is_covered(out, relative)) {
            segment_remove(out, relative->segment);
            g_ptr_array_remove_index_fast(relatives, i);
            merged->replaced++;
        }
    }
    if (sql_run(out, "SELECT 1 FROM segment WHERE uuid = ?", "t", incoming->segment.id))
        sql_damaged(in, "a segment with the id of a different one");
    if (in->error)
        return;
    int64_t copy = copier_copy_segment(copier, segment, incoming);
    for (guint i = 0; i < relatives->len; i++)
        sql_run(out, "INSERT INTO overlap VALUES (?1, ?2), (?2, ?1)", "ii", copy,
                ((const Relative *)relatives->pdata[i])->segment);
    merged->added++;
}

static void merge_loop_runs(Store *out, Store *in, const Copier *copier,
                            const SegmentFilter *filter, Merged *merged)
{
    if (filter->weighting || (filter->source && strcmp(filter->source, LOOP_RUN_SOURCE) != 0))
        return;
    g_autoptr(GArray) runs = loop_runs_list(in);
    for (guint i = 0; i < runs->len && !in->error && !out->error; i++) {
        const LoopRun *run = &g_array_index(runs, LoopRun, i);
        if (run->end_ns < filter->since_ns ||
            (filter->latest_ns && run->end_ns > filter->latest_ns) ||
            (filter->until_ns && run->start_ns >= filter->until_ns))
            continue;
        if (!loop_run_make_room(out, run)) {
            merged->runs_known++;
            continue;
        }
        g_auto(RunEvidence) evidence = loop_run_read(in, run);
        sqlite3_stmt *row =
            sql_query(in, "SELECT elapsed_ns, order_ns FROM loop_run WHERE uuid = ? AND slice = ?",
                      "ti", run->id, (int64_t)run->slice);
        if (sql_next(in, row))
            loop_run_write(out, run, copier_stamp(copier, row, 0), &evidence);
        merged->runs_added++;
    }
}

MergeResult store_merge(Store *out, Store *in, const SegmentFilter *filter, Merged *merged,
                        GError **error)
{
    SegmentFilter selection = filter ? *filter : (SegmentFilter){0};
    selection.with_set_aside = true;
    g_autoptr(Snapshot) snapshot = snapshot_open(in, &selection, error);
    if (!snapshot)
        return MERGE_BAD_INPUT;
    Merged counts = *merged;
    counts.in_future += snapshot->in_future;
    if (sql_begin_writing(out)) {
        g_autoptr(Copier) copier = copier_new(out, in);
        for (guint i = 0; i < snapshot->rows->len && !in->error && !out->error; i++) {
            const SegmentSummary *summary = &g_array_index(snapshot->segments, SegmentSummary, i);
            if (!g_pattern_match_simple(DRAFT_UUID_PATTERN, summary->segment.id))
                merge_segment(out, in, copier, g_array_index(snapshot->rows, SegmentRow, i).id,
                              summary, &counts);
        }
        copier_copy_locations(copier);
        merge_loop_runs(out, in, copier, &selection, &counts);
    }
    if (in->error)
        sql_fail(out, "a bad input");
    sql_commit(out);
    if (!sql_check(in, error)) {
        sql_check(out, NULL);
        return MERGE_BAD_INPUT;
    }
    if (!sql_check(out, error))
        return MERGE_BAD_OUTPUT;
    *merged = counts;
    return MERGE_DONE;
}

bool store_count_set_aside(Store *store, uint32_t *count, GError **error)
{
    connection_acquire(store);
    g_autoptr(GHashTable) aside = lineage_set_aside(store);
    connection_release(store);
    *count = g_hash_table_size(aside);
    return sql_check(store, error);
}
