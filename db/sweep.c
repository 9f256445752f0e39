/*
 * Removes the rows that segments and loop runs share, once none of them uses a row. The totals are
 * blobs, which SQL cannot look into, so the rows in use are collected in a bitmap.
 */
#include "db/maintain_private.h"

#include "db/catalog.h"
#include "db/locations.h"

/* A bit for each row id. Pages of it that are never touched take no memory. */
static uint8_t *bitmap_new(void)
{
    return g_malloc0(MAX_ROW_ID / 8 + 1);
}

static void note_used(uint8_t *used, uint64_t id)
{
    if (id <= MAX_ROW_ID)
        used[id / 8] |= 1 << id % 8;
}

static bool is_used(const uint8_t *used, uint64_t id)
{
    return id > MAX_ROW_ID || used[id / 8] >> id % 8 & 1;
}

static void remove_unused(Store *store, const uint8_t *used, const char *list, const char *remove)
{
    sqlite3_stmt *row = sql_query(store, list);
    while (sql_next(store, row))
        if (!is_used(used, sql_int(row, 0)))
            sql_run(store, remove, sql_int(row, 0));
}

static void note_pairs(Store *store, uint8_t *used, const char *list)
{
    sqlite3_stmt *row = sql_query(store, list);
    while (sql_next(store, row)) {
        note_used(used, sql_int(row, 0));
        note_used(used, sql_int(row, 1));
    }
}

static bool is_any_used(const uint8_t *used, uint64_t first, uint64_t count)
{
    for (uint64_t i = 0; i < MIN(count, MAX_BLOB_KEYS); i++)
        if (is_used(used, first + i))
            return true;
    return false;
}

/*
 * A segment's paths, exact runs and mispredicts use only transfers that its totals list. A chunk
 * has one pair of modules, so its unused keys keep no module alive.
 */
static void sweep_keys(Store *store, TallyColumn column)
{
    g_autofree uint8_t *used = bitmap_new();
    sqlite3_stmt *row = sql_query(store, "SELECT id FROM segment");
    while (sql_next(store, row)) {
        g_autoptr(GArray) tallies = totals_read(store, sql_int(row, 0), column);
        for (guint i = 0; i < tallies->len; i++)
            note_used(used, g_array_index(tallies, IdTally, i).id);
    }
    row = sql_query(store, "SELECT first_id, count FROM key_chunk WHERE of_ranges = ?", column);
    while (sql_next(store, row))
        if (!is_any_used(used, sql_int(row, 0), sql_int(row, 1)))
            sql_run(store, "DELETE FROM key_chunk WHERE of_ranges = ? AND first_id = ?", column,
                    sql_int(row, 0));
}

static void sweep_modules(Store *store)
{
    g_autofree uint8_t *used = bitmap_new();
    note_pairs(store, used, "SELECT from_module, to_module FROM key_chunk");
    note_pairs(store, used, "SELECT module, module FROM ending");
    note_pairs(store, used, "SELECT DISTINCT module, module FROM instruction");
    const char *list = "SELECT id FROM module";
    remove_unused(store, used, list, "DELETE FROM location_chunk WHERE module = ?");
    remove_unused(store, used, list, "DELETE FROM owner WHERE module = ?");
    remove_unused(store, used, list, "DELETE FROM module WHERE id = ?");
}

static void sweep_loops(Store *store)
{
    sql_script(store, "DELETE FROM dependence WHERE id NOT IN"
                      " (SELECT dependence FROM dependence_tally);"
                      "DELETE FROM loop WHERE id NOT IN"
                      " (SELECT loop FROM loop_tally UNION SELECT parent FROM loop_parent);"
                      "DELETE FROM source WHERE id NOT IN"
                      " (SELECT source FROM loop UNION SELECT source FROM run_source)");
}

static void sweep_names(Store *store)
{
    g_autofree uint8_t *used = bitmap_new();
    g_auto(LocationList) list = location_list_new();
    for (sqlite3_stmt *chunks = sql_query(store, "SELECT locations FROM location_chunk");
         location_list_next(&list, store, chunks);)
        for (guint i = 0; i < list.frames->len; i++) {
            note_used(used, g_array_index(list.frames, StoredFrame, i).function);
            note_used(used, g_array_index(list.frames, StoredFrame, i).file);
        }
    note_pairs(store, used, "SELECT from_file, to_file FROM dependence");
    note_pairs(store, used, "SELECT variable, variable FROM dependence");
    note_pairs(store, used, "SELECT function, culprit FROM loop_tally");
    note_pairs(store, used, "SELECT name, operand FROM loop_variable");
    remove_unused(store, used, "SELECT id FROM name", "DELETE FROM name WHERE id = ?");
}

void sweep_catalog(Store *store)
{
    if (!transaction_begin(store)) {
        transaction_commit(store);
        return;
    }
    sweep_keys(store, OF_TRANSFERS);
    sweep_keys(store, OF_RANGES);
    int64_t changes = sqlite3_total_changes64(store->db);
    sweep_modules(store);
    sweep_loops(store);
    if (sqlite3_total_changes64(store->db) != changes)
        sweep_names(store);
    transaction_commit(store);
    catalog_forget_rows(store->catalog);
}
