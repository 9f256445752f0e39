#include "db/exact_runs.h"

#include "db/blob.h"

/* In one segment. */
#define MAX_EXACT_STEPS INT64_C(4000000000)

void exact_runs_write_piece(Store *store, int64_t segment, int64_t thread, const GArray *steps)
{
    g_autoptr(GBytes) blob = blob_from_steps(steps);
    sql_run(store, "INSERT INTO run_piece VALUES (NULL, ?, ?, ?)", segment, thread, blob);
}

static void flush(Store *store, int64_t segment, int64_t thread, GArray *steps)
{
    if (steps->len == 0 || store->error)
        return;
    exact_runs_write_piece(store, segment, thread, steps);
    int64_t total = sql_run(
        store, "UPDATE segment SET run_steps = run_steps + ? WHERE id = ? RETURNING run_steps",
        steps->len, segment);
    if (total > MAX_EXACT_STEPS)
        sql_fail(store,
                 "an exact recording can hold %" G_GINT64_FORMAT
                 " branches; give the program a smaller input",
                 MAX_EXACT_STEPS);
    g_array_set_size(steps, 0);
}

void exact_runs_add(Store *store, int64_t segment, const Batch *batch, const uint32_t *ids)
{
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint32_t thread = 0;
    for (guint i = 0; i < batch->paths->len; i++) {
        const PartialPath *path = &g_array_index(batch->paths, PartialPath, i);
        for (size_t done = 0; path->thread != 0 && done < path->step_count && !store->error;) {
            if (path->thread != thread || pending->len == MAX_BLOB_STEPS)
                flush(store, segment, thread, pending);
            thread = path->thread;
            size_t used = pending->len, count = MIN(path->step_count - done, MAX_BLOB_STEPS - used);
            uint32_t *to = &g_array_index(g_array_set_size(pending, used + count), uint32_t, used);
            const uint32_t *from = &g_array_index(batch->steps, uint32_t, path->first_step + done);
            for (size_t j = 0; j < count; j++)
                to[j] = ids[from[j]];
            done += count;
        }
    }
    flush(store, segment, thread, pending);
}

void exact_runs_read(Store *store, int64_t segment, uint64_t step_count, ExactPieceVisitor visit,
                     void *context)
{
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint64_t total = 0;
    sqlite3_stmt *row = sql_query(
        store, "SELECT thread, steps FROM run_piece WHERE segment = ? ORDER BY thread, id",
        segment);
    while (sql_next(store, row)) {
        g_autoptr(GBytes) blob = sql_bytes(row, 1);
        if (blob_to_steps(blob, g_array_set_size(steps, 0)))
            visit(sql_int(row, 0), steps, context);
        else
            sql_damaged(store, "unreadable paths");
        total += steps->len;
    }
    if (total != step_count)
        sql_damaged(store, "a piece of a run is missing");
}
