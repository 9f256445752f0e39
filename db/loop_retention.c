/*
 * Removes old loop runs. To drop one run of a source file and keep another could forget a
 * dependence and turn a dependent loop into a parallel one. So a version of a file loses the
 * evidence of all its runs or of none, and a run goes only when it has no evidence left.
 */
#include "db/maintain_private.h"

#include "base/moment.h"
#include "db/loop_rows.h"

enum {
    FRACTION_IN_A_STEP = 8,
};

#define LAST_RUNS                                                                                  \
    "WITH last AS (SELECT source.id, path, max(end_ns) AS end_ns, max(elapsed_ns) AS elapsed_ns,"  \
    " max(order_ns) AS order_ns FROM run_source AS r JOIN source ON source.id = r.source"          \
    " JOIN loop_run ON loop_run.id = r.run GROUP BY source.id) "

#define HAS_EVIDENCE "id IN (SELECT source FROM loop WHERE id IN (SELECT loop FROM loop_tally))"

/* The runs still list the version among their sources, which tells that they are outdated. */
static void forget_versions(Store *store, sqlite3_stmt *sources, const char *reason)
{
#define OF_SOURCE                                                                                  \
    " WHERE run IN (SELECT id FROM loop_run) AND loop IN (SELECT id FROM loop WHERE source = ?)"
    static const char *const statements[] = {
        ("DELETE FROM dependence_tally WHERE run IN (SELECT id FROM loop_run) AND dependence IN"
         " (SELECT d.id FROM loop JOIN dependence AS d ON d.loop = loop.id WHERE source = ?)"),
        "DELETE FROM loop_variable" OF_SOURCE,
        "DELETE FROM loop_parent" OF_SOURCE,
        "DELETE FROM loop_tally" OF_SOURCE,
    };
    g_autoptr(GArray) rows = sql_list(store, sources);
    for (guint i = 0; i < rows->len; i++) {
        int64_t source = g_array_index(rows, int64_t, i);
        sqlite3_stmt *row = sql_query(store, "SELECT path, hash FROM source WHERE id = ?", source);
        if (sql_next(store, row))
            sql_note(store, "removed the loops of %s (version %s): %s", sql_text(row, 0),
                     sql_text(row, 1), reason);
        for (size_t j = 0; j < G_N_ELEMENTS(statements); j++)
            sql_run(store, statements[j], source);
    }
}

static void remove_run(Store *store, int64_t run, const char *reason)
{
    sqlite3_stmt *row = sql_query(
        store, "SELECT uuid, slice + 1, slices, host, end_ns FROM loop_run WHERE id = ?", run);
    if (!sql_next(store, row))
        return;
    g_autofree char *end = moment_text(sql_int(row, 4));
    sql_note(store,
             "removed the run %s (slice %s of %s, host %s, %s), which has no loops left or lacks "
             "slices: %s",
             sql_text(row, 0), sql_text(row, 1), sql_text(row, 2), sql_text(row, 3), end, reason);
    loop_run_remove(store, run);
}

/* Also commits the caller's transaction. `changes` is SQLite's count of them when that began. */
static uint32_t remove_empty_runs(Store *store, AgeBase now, int64_t age_ns, int64_t changes,
                                  const char *reason)
{
    g_autoptr(GArray) rows = sql_list(
        store, sql_query(store,
                         "SELECT id FROM loop_run WHERE uuid IN (SELECT uuid FROM loop_run"
                         " GROUP BY uuid HAVING min(" SQL_AGE ") > ?3 AND (count(*) < max(slices)"
                         " OR NOT max(EXISTS (SELECT 1 FROM loop_tally WHERE run = loop_run.id))))",
                         now.elapsed_ns, now.trusted_ns, age_ns));
    for (guint i = 0; i < rows->len; i++)
        remove_run(store, g_array_index(rows, int64_t, i), reason);
    bool has_changed = sqlite3_total_changes64(store->db) != changes;
    if (!transaction_commit(store))
        return 0;
    if (has_changed)
        sweep_catalog(store);
    return rows->len;
}

uint32_t loop_runs_remove_by_age(Store *store, AgeBase now, int64_t age_ns)
{
    if (!sql_run(store, "SELECT 1 FROM loop_run WHERE " SQL_AGE " > ?3 LIMIT 1", now.elapsed_ns,
                 now.trusted_ns, age_ns))
        return 0;
    transaction_begin(store);
    int64_t changes = sqlite3_total_changes64(store->db);
    forget_versions(store,
                    sql_query(store,
                              LAST_RUNS "SELECT id FROM (SELECT *, max(order_ns) OVER"
                                        " (PARTITION BY path) AS newest FROM last)"
                                        " WHERE order_ns < newest AND " SQL_AGE
                                        " > ?3 AND " HAS_EVIDENCE,
                              now.elapsed_ns, now.trusted_ns, age_ns),
                    REASON_AGE ", and a later version has run");
    return remove_empty_runs(store, now, age_ns, changes, REASON_AGE);
}

/* With the usual sizes of rows and their index entries. */
static uint64_t estimate_bytes(Store *store)
{
    return sql_run(store, "SELECT 70 * (SELECT count(*) FROM dependence)"
                          " + 50 * (SELECT count(*) FROM loop_tally)"
                          " + 18 * (SELECT count(*) FROM dependence_tally)"
                          " + 22 * (SELECT count(*) FROM loop_variable)"
                          " + 14 * (SELECT count(*) FROM loop_parent)"
                          " + 10 * (SELECT count(*) FROM run_source)"
                          " + 150 * (SELECT count(*) FROM loop_run)");
}

uint32_t loop_runs_remove_by_size(Store *store, uint64_t bytes)
{
    uint32_t removed = 0;
    for (uint64_t before = UINT64_MAX, now; (now = estimate_bytes(store)) > bytes && now < before;
         before = now) {
        transaction_begin(store);
        int64_t changes = sqlite3_total_changes64(store->db);
        forget_versions(store,
                        sql_query(store,
                                  LAST_RUNS "SELECT id FROM last WHERE " HAS_EVIDENCE
                                            " ORDER BY order_ns, path"
                                            " LIMIT (SELECT count(*) FROM source) / ? + 1",
                                  FRACTION_IN_A_STEP),
                        REASON_SIZE);
        removed +=
            remove_empty_runs(store, (AgeBase){0}, INT64_MIN, changes, "max-size is reached");
    }
    return removed;
}
