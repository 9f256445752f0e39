#include "db/sweep.h"

#include "db/catalog.h"
#include "db/totals.h"

/* A bit for each row id. Pages of it that are never touched take no memory. */
static uint8_t *marks_new(void)
{
    return g_malloc0(MAX_ROW_ID / 8 + 1);
}

static void mark(uint8_t *marks, uint64_t id)
{
    if (id <= MAX_ROW_ID)
        marks[id / 8] |= 1 << id % 8;
}

static bool is_marked(const uint8_t *marks, uint64_t id)
{
    return id > MAX_ROW_ID || marks[id / 8] >> id % 8 & 1;
}

static void remove_unmarked(Store *store, const uint8_t *marks, const char *list,
                            const char *remove)
{
    sqlite3_stmt *row = sql_query(store, list, "");
    while (sql_next(store, row))
        if (!is_marked(marks, sqlite3_column_int64(row, 0)))
            sql_run(store, remove, "i", (int64_t)sqlite3_column_int64(row, 0));
}

static void mark_pairs(Store *store, uint8_t *marks, const char *list)
{
    sqlite3_stmt *row = sql_query(store, list, "");
    while (sql_next(store, row)) {
        mark(marks, sqlite3_column_int64(row, 0));
        mark(marks, sqlite3_column_int64(row, 1));
    }
}

/* A segment's paths, runs and mispredicts use only transfers that its totals list. */
static void sweep_tallied(Store *store, TallyColumn column, const char *list, const char *remove)
{
    g_autofree uint8_t *marks = marks_new();
    g_autoptr(GArray) tallies = tallies_new();
    sqlite3_stmt *row = sql_query(store, "SELECT id FROM segment", "");
    while (sql_next(store, row) &&
           totals_read(store, sqlite3_column_int64(row, 0), column, tallies))
        for (guint i = 0; i < tallies->len; i++)
            mark(marks, g_array_index(tallies, IdTally, i).id);
    remove_unmarked(store, marks, list, remove);
}

/* Returns whether any went. */
static bool sweep_modules(Store *store)
{
    g_autofree uint8_t *marks = marks_new();
    mark_pairs(store, marks, "SELECT from_module, to_module FROM transfer");
    mark_pairs(store, marks, "SELECT module, module FROM code_range");
    mark_pairs(store, marks, "SELECT module, module FROM ending");
    int64_t changes = sqlite3_total_changes64(store->db);
    const char *list = "SELECT id FROM module";
    remove_unmarked(store, marks, list, "DELETE FROM frame WHERE module = ?");
    remove_unmarked(store, marks, list, "DELETE FROM location WHERE module = ?");
    remove_unmarked(store, marks, list, "DELETE FROM owner WHERE module = ?");
    remove_unmarked(store, marks, list, "DELETE FROM module WHERE id = ?");
    return sqlite3_total_changes64(store->db) != changes;
}

/* Returns whether any went. */
static bool sweep_loops(Store *store)
{
    int64_t changes = sqlite3_total_changes64(store->db);
    sql_script(store, "DELETE FROM dependence WHERE id NOT IN"
                      " (SELECT dependence FROM dependence_tally);"
                      "DELETE FROM loop WHERE id NOT IN"
                      " (SELECT loop FROM loop_tally UNION SELECT parent FROM loop_parent);"
                      "DELETE FROM source WHERE id NOT IN"
                      " (SELECT source FROM loop UNION SELECT source FROM run_source)");
    return sqlite3_total_changes64(store->db) != changes;
}

static void sweep_names(Store *store)
{
    g_autofree uint8_t *marks = marks_new();
    mark_pairs(store, marks, "SELECT function, file FROM frame");
    mark_pairs(store, marks, "SELECT from_file, to_file FROM dependence");
    mark_pairs(store, marks, "SELECT variable, variable FROM dependence");
    mark_pairs(store, marks, "SELECT function, culprit FROM loop_tally");
    mark_pairs(store, marks, "SELECT name, operand FROM loop_variable");
    remove_unmarked(store, marks, "SELECT id FROM name", "DELETE FROM name WHERE id = ?");
}

void sweep_catalog(Store *store)
{
    if (!sql_begin_writing(store)) {
        sql_commit(store);
        return;
    }
    sweep_tallied(store, OF_TRANSFERS, "SELECT id FROM transfer",
                  "DELETE FROM transfer WHERE id = ?");
    sweep_tallied(store, OF_RANGES, "SELECT id FROM code_range",
                  "DELETE FROM code_range WHERE id = ?");
    bool lost_modules = sweep_modules(store), lost_loops = sweep_loops(store);
    if (lost_modules || lost_loops)
        sweep_names(store);
    sql_commit(store);
    catalog_forget_rows(store->catalog);
}
