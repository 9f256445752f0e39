/* Decides which segments a merge adds and replaces, by the rules of db/lineage.h. */
#include "db/merge.h"

#include "db/connection.h"
#include "db/copier.h"
#include "db/drafts.h"
#include "db/lineage.h"
#include "db/loop_rows.h"
#include "db/snapshot_private.h"

/* A segment of the output that shares recordings with the incoming one. */
typedef struct {
    int64_t segment;
    /* How many of the shared ones it holds in a state that is not earlier, and not later. */
    uint64_t not_earlier, not_later;
} Relative;

static GPtrArray *find_relatives(Store *out, Store *in, int64_t segment, uint64_t recordings)
{
    GPtrArray *relatives = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_row = g_hash_table_new(NULL, NULL);
    uint64_t count = 0;
    sqlite3_stmt *row = lineage_query(in, segment);
    for (; sql_next(in, row); count++) {
        int64_t revision = sql_int(row, 1);
        if (revision < 1 || revision > MAX_REVISION)
            sql_damaged(in, "an impossible revision");
        sqlite3_stmt *holder =
            sql_query(out,
                      "SELECT segment, revision FROM rolled_up WHERE uuid = ?1 UNION ALL"
                      " SELECT id, revision FROM segment WHERE uuid = ?1 AND recordings = 1",
                      sql_text(row, 0));
        while (sql_next(out, holder)) {
            void *key = GSIZE_TO_POINTER(sql_int(holder, 0));
            Relative *relative = g_hash_table_lookup(by_row, key);
            if (!relative) {
                relative = g_memdup2(&(Relative){.segment = sql_int(holder, 0)}, sizeof *relative);
                g_hash_table_insert(by_row, key, relative);
                g_ptr_array_add(relatives, relative);
            }
            relative->not_earlier += sql_int(holder, 1) >= revision;
            relative->not_later += sql_int(holder, 1) <= revision;
        }
    }
    if (count != recordings)
        sql_damaged(in, "a roll-up that does not list its recordings");
    return relatives;
}

/* Whether the incoming segment covers it. */
static bool is_covered(Store *out, const Relative *relative)
{
    return relative->not_later ==
           (uint64_t)sql_run(out, "SELECT recordings FROM segment WHERE id = ?", relative->segment);
}

/*
 * Two segments cover each other if, say, two hosts imported one file. Their times and hosts may
 * differ, and the lower stay, so that the order of merging does not decide.
 */
static bool has_lower_labels(Store *out, const Segment *incoming, int64_t segment)
{
    return sql_run(out, "SELECT (?, ?, ?) < (start_ns, end_ns, host) FROM segment WHERE id = ?",
                   incoming->start_ns, incoming->end_ns, incoming->host, segment);
}

/* Whether the output covers the incoming segment. */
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

static void merge_segment(Store *out, Store *in, Copier *copier, int64_t segment,
                          const SegmentSummary *incoming, Merged *merged)
{
    g_autoptr(GPtrArray) relatives = find_relatives(out, in, segment, incoming->recordings);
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
    if (sql_run(out, "SELECT 1 FROM segment WHERE uuid = ?", incoming->segment.id))
        sql_damaged(in, "a segment with the id of a different one");
    if (in->error)
        return;
    int64_t copy = copier_copy_segment(copier, segment, incoming);
    for (guint i = 0; i < relatives->len; i++)
        sql_run(out, "INSERT INTO overlap VALUES (?1, ?2), (?2, ?1)", copy,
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
            merged->loop_runs_known++;
            continue;
        }
        g_auto(RunEvidence) evidence = loop_run_read(in, run);
        sqlite3_stmt *row =
            sql_query(in, "SELECT elapsed_ns, order_ns FROM loop_run WHERE uuid = ? AND slice = ?",
                      run->id, run->slice);
        if (sql_next(in, row))
            loop_run_write(out, run, copier_stamp(copier, row, 0), &evidence);
        merged->loop_runs_added++;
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
    if (transaction_begin(out)) {
        g_autoptr(Copier) copier = copier_new(out, in);
        for (guint i = 0; i < snapshot->rows->len && !in->error && !out->error; i++) {
            const SegmentSummary *summary = summary_at(snapshot->segments, i);
            if (!g_pattern_match_simple(DRAFT_UUID_PATTERN, summary->segment.id))
                merge_segment(out, in, copier, snapshot_row(snapshot, i)->id, summary, &counts);
        }
        copier_copy_locations(copier);
        merge_loop_runs(out, in, copier, &selection, &counts);
        g_autoptr(GHashTable) aside = lineage_set_aside(out);
        counts.set_aside = g_hash_table_size(aside);
    }
    /* An error of its own makes the output roll back. */
    if (in->error)
        sql_fail(out, "a bad input");
    transaction_commit(out);
    if (!sql_check(in, error)) {
        sql_check(out, NULL);
        return MERGE_BAD_INPUT;
    }
    if (!sql_check(out, error))
        return MERGE_BAD_OUTPUT;
    *merged = counts;
    return MERGE_DONE;
}
