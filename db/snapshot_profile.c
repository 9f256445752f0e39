/* A snapshot's modules, transfers, ranges, instructions and locations. */
#include "db/snapshot_private.h"

#include "base/compare.h"
#include "db/instructions.h"
#include "db/keys.h"
#include "db/owners.h"

/* IdTally, summed over the segments. */
static GArray *read_tallies(Snapshot *snapshot, TallyColumn column)
{
    g_auto(TallySum) sum = tally_sum_new();
    for (guint i = 0; i < snapshot->rows->len; i++) {
        g_autoptr(GArray) tallies =
            totals_read(snapshot->store, snapshot_row(snapshot, i)->id, column);
        tally_sum_add_all(&sum, column, tallies);
    }
    return tally_sum_take(&sum, column);
}

/* From a module's row and one end of a key. Adds the module to the profile if it is new. */
static CodeAddress read_address(Snapshot *snapshot, int64_t module, CodeAddress address)
{
    Store *store = snapshot->store;
    GPtrArray *modules = snapshot->profile->modules;
    void *key = GSIZE_TO_POINTER(module);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(snapshot->module_indices, key));
    if (number == 0) {
        sqlite3_stmt *row =
            sql_query(store, "SELECT path, build_id, code_hash FROM module WHERE id = ?", module);
        if (!sql_next(store, row))
            return sql_damaged(store, "a missing module");
        if (modules->len == MAX_MODULES)
            return sql_fail(store, "one query can cover %d modules; select fewer recordings",
                            MAX_MODULES);
        g_ptr_array_add(modules, module_new(sql_text(row, 0), sql_text(row, 1), sql_text(row, 2)));
        g_array_append_val(snapshot->module_ids, module);
        number = modules->len;
        g_hash_table_insert(snapshot->module_indices, key, GUINT_TO_POINTER(number));
    }
    return code_address(number - 1, code_vaddr(address));
}

/*
 * Adds the modules of the transfers in the order of their names, so that the order of recording
 * leaves no trace in the profile.
 */
static void read_modules(Snapshot *snapshot, const CatalogKey *keys, size_t count)
{
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < count; i++) {
        g_hash_table_add(used, GSIZE_TO_POINTER(keys[i].from_module));
        g_hash_table_add(used, GSIZE_TO_POINTER(keys[i].to_module));
    }
    sqlite3_stmt *row =
        sql_query(snapshot->store, "SELECT id FROM module ORDER BY path, build_id, code_hash");
    while (sql_next(snapshot->store, row))
        if (g_hash_table_contains(used, GSIZE_TO_POINTER(sql_int(row, 0))))
            read_address(snapshot, sql_int(row, 0), 0);
}

typedef struct {
    Transfer transfer; /* first, for transfer_compare() */
    IdTally stored;
} TransferRow;

static void read_transfers(Snapshot *snapshot)
{
    g_autoptr(GArray) tallies = read_tallies(snapshot, OF_TRANSFERS);
    const IdTally *stored = (const IdTally *)tallies->data;
    g_autofree CatalogKey *keys = g_new(CatalogKey, tallies->len);
    g_auto(KeyReader) reader = key_reader_new(snapshot->store, OF_TRANSFERS);
    for (guint i = 0; i < tallies->len; i++)
        if (!key_reader_get(&reader, stored[i].id, &keys[i]))
            return;
    read_modules(snapshot, keys, tallies->len);
    g_autoptr(GArray) rows = g_array_sized_new(FALSE, FALSE, sizeof(TransferRow), tallies->len);
    for (guint i = 0; i < tallies->len; i++) {
        TransferRow each = {
            {.from = read_address(snapshot, keys[i].from_module, keys[i].packed.from),
             .to = read_address(snapshot, keys[i].to_module, keys[i].packed.to),
             .kind = packed_key_kind(keys[i].packed),
             .length = packed_key_length(keys[i].packed)},
            stored[i]};
        g_array_append_val(rows, each);
    }
    g_clear_pointer(&keys, g_free);
    g_array_sort(rows, transfer_compare);
    snapshot->transfer_id_limit = rows->len > 0 ? stored[rows->len - 1].id + 1 : 0;
    snapshot->transfer_indices = g_new0(uint32_t, snapshot->transfer_id_limit);
    for (guint i = 0; i < rows->len; i++) {
        const TransferRow *each = &g_array_index(rows, TransferRow, i);
        g_array_append_val(snapshot->profile->transfers, each->transfer);
        g_array_append_val(snapshot->profile->transfer_tallies, each->stored.tally);
        snapshot->transfer_indices[each->stored.id] = i + 1;
    }
}

static Prediction *prediction_of(Snapshot *snapshot, uint64_t id)
{
    uint32_t number = id < snapshot->transfer_id_limit ? snapshot->transfer_indices[id] : 0;
    if (number > 0)
        return &g_array_index(snapshot->profile->predictions, Prediction, number - 1);
    sql_damaged(snapshot->store, "mispredicts of a missing branch");
    return NULL;
}

/* Returns whether the segment has any. If not, its source does not know of mispredicts. */
static bool read_missed(Snapshot *snapshot, int64_t segment)
{
    Profile *profile = snapshot->profile;
    sqlite3_stmt *row = sql_query(
        snapshot->store, "SELECT transfer, count FROM mispredict WHERE segment = ?", segment);
    bool has_any = false;
    for (; sql_next(snapshot->store, row); has_any = true) {
        g_array_set_size(profile->predictions, profile->transfers->len);
        Prediction *prediction = prediction_of(snapshot, sql_int(row, 0));
        if (prediction)
            prediction->missed += sql_int(row, 1);
    }
    return has_any;
}

static void read_judged(Snapshot *snapshot, int64_t segment)
{
    g_autoptr(GArray) tallies = totals_read(snapshot->store, segment, OF_TRANSFERS);
    for (guint i = 0; i < tallies->len; i++) {
        const IdTally *each = &g_array_index(tallies, IdTally, i);
        Prediction *prediction = prediction_of(snapshot, each->id);
        if (prediction)
            prediction->judged += each->tally.count;
    }
}

static void read_profile(Snapshot *snapshot)
{
    snapshot->profile = profile_new();
    read_transfers(snapshot);
    for (guint i = 0; i < snapshot->rows->len; i++)
        if (read_missed(snapshot, snapshot_row(snapshot, i)->id))
            read_judged(snapshot, snapshot_row(snapshot, i)->id);
    if (!snapshot->store->error)
        return;
    g_clear_pointer(&snapshot->profile, profile_free);
    g_clear_pointer(&snapshot->transfer_indices, g_free);
    snapshot->transfer_id_limit = 0;
    g_array_set_size(snapshot->module_ids, 0);
    g_hash_table_remove_all(snapshot->module_indices);
}

const Profile *snapshot_profile(Snapshot *snapshot, GError **error)
{
    Weighting weighting;
    if (!snapshot->profile && snapshot_weighting(snapshot, &weighting, error)) {
        read_profile(snapshot);
        sql_check(snapshot->store, error);
    }
    return snapshot->profile;
}

static int compare_ranges(const void *left, const void *right)
{
    const RangeTally *a = left, *b = right;
    return COMPARE(a->first, b->first) ?: COMPARE(a->last, b->last);
}

GArray *snapshot_ranges(Snapshot *snapshot, GError **error)
{
    if (!snapshot_profile(snapshot, error))
        return NULL;
    Store *store = snapshot->store;
    g_autoptr(GArray) tallies = read_tallies(snapshot, OF_RANGES);
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(RangeTally));
    g_auto(KeyReader) reader = key_reader_new(store, OF_RANGES);
    for (guint i = 0; i < tallies->len; i++) {
        const IdTally *stored = &g_array_index(tallies, IdTally, i);
        CatalogKey key;
        if (!key_reader_get(&reader, stored->id, &key))
            break;
        RangeTally range = {read_address(snapshot, key.from_module, key.packed.from),
                            read_address(snapshot, key.to_module, key.packed.to), stored->tally};
        g_array_append_val(ranges, range);
    }
    g_array_sort(ranges, compare_ranges);
    return sql_check(store, error) ? g_steal_pointer(&ranges) : NULL;
}

GArray *snapshot_instructions(Snapshot *snapshot, GError **error)
{
    if (!snapshot_profile(snapshot, error))
        return NULL;
    Store *store = snapshot->store;
    g_autoptr(GArray) tallies = g_array_new(FALSE, FALSE, sizeof(InstructionTally));
    g_autofree char *segments = snapshot_segments_as_json(snapshot);
    /* A column that is not added up comes from the row that has the maximum. */
    sqlite3_stmt *row = sql_query(
        store,
        "SELECT module, address, kind, size, stride, total(runs), total(fresh), strided,"
        " total(spread_bits), total(held), total(missed), total(time), max(2 * strided + (size > "
        "0))"
        " FROM (SELECT module, address, kind, size, stride, total(runs) AS runs,"
        "  total(fresh) AS fresh, total(strided) AS strided, total(spread_bits) AS spread_bits,"
        "  total(held) AS held, total(missed) AS missed, total(time) AS time FROM instruction"
        "  WHERE segment IN (SELECT value FROM json_each(?)) GROUP BY 1, 2, 3, 4, 5)"
        " GROUP BY 1, 2, 3",
        segments);
    while (sql_next(store, row)) {
        InstructionTally tally = instruction_from_row(store, row);
        guint number = GPOINTER_TO_UINT(
            g_hash_table_lookup(snapshot->module_indices, GSIZE_TO_POINTER(sql_int(row, 0))));
        tally.address = code_address(number - 1, tally.address);
        if (number > 0)
            g_array_append_val(tallies, tally);
    }
    g_array_sort(tallies, by_first_address);
    return sql_check(store, error) ? g_steal_pointer(&tallies) : NULL;
}

Location *snapshot_location(Snapshot *snapshot, CodeAddress address, GError **error)
{
    if (!snapshot_profile(snapshot, error))
        return NULL;
    if (code_module(address) >= snapshot->module_ids->len)
        return location_new(address);
    int64_t module = g_array_index(snapshot->module_ids, int64_t, code_module(address));
    g_autoptr(Location) location = snapshot_read_location(snapshot, module, address);
    return sql_check(snapshot->store, error) ? g_steal_pointer(&location) : NULL;
}

bool snapshot_each_function(Snapshot *snapshot, FunctionVisitor visit, void *context,
                            GError **error)
{
    if (!snapshot_profile(snapshot, error))
        return false;
    Store *store = snapshot->store;
    for (guint i = 0; i < snapshot->module_ids->len; i++) {
        g_autoptr(LocationTable) table =
            location_table_read(store, g_array_index(snapshot->module_ids, int64_t, i));
        for (guint j = 0; j < table->locations.records->len; j++) {
            const StoredLocation *each = location_table_at(table, j);
            for (uint32_t depth = 0; depth < each->frame_count; depth++)
                visit(
                    code_address(i, each->vaddr),
                    location_table_name(table, location_table_frame(table, each, depth)->function),
                    context);
        }
    }
    return sql_check(store, error);
}

bool snapshot_module_first_ns(Snapshot *snapshot, uint32_t module, int64_t *first_ns,
                              GError **error)
{
    if (!snapshot_profile(snapshot, error))
        return false;
    *first_ns = sql_run(snapshot->store, "SELECT first_ns FROM module WHERE id = ?",
                        g_array_index(snapshot->module_ids, int64_t, module));
    return sql_check(snapshot->store, error);
}

GArray *snapshot_module_owners(Snapshot *snapshot, uint32_t module, bool *has_unknown,
                               GError **error)
{
    if (!snapshot_profile(snapshot, error))
        return NULL;
    g_autoptr(GArray) owners = owners_read(
        snapshot->store, g_array_index(snapshot->module_ids, int64_t, module), has_unknown);
    return sql_check(snapshot->store, error) ? g_steal_pointer(&owners) : NULL;
}
