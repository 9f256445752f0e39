/* A snapshot's modules, transfers, ranges and locations. */
#include "db/owners.h"
#include "db/snapshot_private.h"

#include "base/compare.h"
#include "db/catalog.h"
#include "db/mispredicts.h"
#include "db/totals.h"

/* IdTally, summed over the segments. */
static GArray *read_tallies(Snapshot *snapshot, TallyColumn column)
{
    g_autoptr(TallySum) sum = tally_sum_new();
    g_autoptr(GArray) tallies = tallies_new();
    for (guint i = 0; i < snapshot->rows->len; i++)
        if (totals_read(snapshot->store, g_array_index(snapshot->rows, SegmentRow, i).id, column,
                        tallies))
            tally_sum_add(sum, tallies);
    return tally_sum_take(sum);
}

/* From a module's row and an ELF address. Adds the module to the profile if it is new. */
static CodeAddress read_address(Snapshot *snapshot, int64_t module, int64_t address)
{
    Store *store = snapshot->store;
    GPtrArray *modules = snapshot->profile->modules;
    if (code_module(address) != 0)
        return sql_damaged(store, "an impossible address");
    void *key = GSIZE_TO_POINTER(module);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(snapshot->module_indices, key));
    if (number == 0) {
        sqlite3_stmt *row = sql_query(
            store, "SELECT path, build_id, code_hash FROM module WHERE id = ?", "i", module);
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
    return code_address(number - 1, address);
}

typedef struct {
    Transfer transfer;
    IdTally stored;
} TransferRow;

static void read_transfers(Snapshot *snapshot, const GArray *tallies, GArray *rows)
{
    Store *store = snapshot->store;
    for (guint i = 0; i < tallies->len && !store->error; i++) {
        TransferRow each = {.stored = g_array_index(tallies, IdTally, i)};
        sqlite3_stmt *row = sql_query(store,
                                      "SELECT from_module, from_address, to_module, to_address,"
                                      " kind, length FROM transfer WHERE id = ?",
                                      "i", (int64_t)each.stored.id);
        if (!sql_next(store, row) || (uint64_t)sqlite3_column_int64(row, 4) >= TRANSFER_KINDS ||
            (uint64_t)sqlite3_column_int64(row, 5) > UINT8_MAX) {
            sql_damaged(store, "a missing or impossible branch");
            return;
        }
        each.transfer.from =
            read_address(snapshot, sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1));
        each.transfer.to =
            read_address(snapshot, sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3));
        each.transfer.kind = sqlite3_column_int(row, 4);
        each.transfer.length = sqlite3_column_int(row, 5);
        g_array_append_val(rows, each);
    }
}

static int compare_modules(const void *left, const void *right, void *context)
{
    const GPtrArray *modules = context;
    const Module *a = modules->pdata[*(const uint32_t *)left];
    const Module *b = modules->pdata[*(const uint32_t *)right];
    return strcmp(a->path, b->path)
               ?: strcmp(a->build_id, b->build_id) ?: strcmp(a->code_hash, b->code_hash);
}

/* Numbers the modules by name, so that the order of recording leaves no trace in the profile. */
static void sort_modules(Snapshot *snapshot, GArray *rows)
{
    GPtrArray *modules = snapshot->profile->modules;
    guint count = modules->len;
    g_autofree uint32_t *order = g_new(uint32_t, count), *index = g_new(uint32_t, count);
    g_autofree void **old_modules = g_memdup2(modules->pdata, count * sizeof(void *));
    g_autoptr(GArray) old_ids = g_array_copy(snapshot->module_ids);
    for (guint i = 0; i < count; i++)
        order[i] = i;
    g_qsort_with_data(order, count, sizeof *order, compare_modules, modules);
    for (guint i = 0; i < count; i++) {
        int64_t id = g_array_index(old_ids, int64_t, order[i]);
        index[order[i]] = i;
        modules->pdata[i] = old_modules[order[i]];
        g_array_index(snapshot->module_ids, int64_t, i) = id;
        g_hash_table_insert(snapshot->module_indices, GSIZE_TO_POINTER(id),
                            GUINT_TO_POINTER(i + 1));
    }
    for (guint i = 0; i < rows->len; i++) {
        Transfer *each = &g_array_index(rows, TransferRow, i).transfer;
        each->from = code_address(index[code_module(each->from)], code_vaddr(each->from));
        each->to = code_address(index[code_module(each->to)], code_vaddr(each->to));
    }
}

static void read_profile(Snapshot *snapshot)
{
    Profile *profile = snapshot->profile = profile_new();
    g_array_set_size(snapshot->module_ids, 0);
    g_hash_table_remove_all(snapshot->module_indices);
    g_autoptr(GArray) tallies = read_tallies(snapshot, OF_TRANSFERS);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(TransferRow));
    read_transfers(snapshot, tallies, rows);
    if (snapshot->store->error) {
        g_clear_pointer(&snapshot->profile, profile_free);
        return;
    }
    if (rows->len == 0)
        return;
    sort_modules(snapshot, rows);
    g_array_sort(rows, transfer_compare);
    snapshot->transfer_id_limit = g_array_index(tallies, IdTally, tallies->len - 1).id + 1;
    snapshot->transfer_indices = g_new0(uint32_t, snapshot->transfer_id_limit);
    for (guint i = 0; i < rows->len; i++) {
        const TransferRow *each = &g_array_index(rows, TransferRow, i);
        g_array_append_val(profile->transfers, each->transfer);
        g_array_append_val(profile->transfer_tallies, each->stored.tally);
        snapshot->transfer_indices[each->stored.id] = i + 1;
    }
    mispredicts_read(snapshot);
    if (snapshot->store->error) {
        g_clear_pointer(&snapshot->profile, profile_free);
        g_clear_pointer(&snapshot->transfer_indices, g_free);
    }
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
    for (guint i = 0; i < tallies->len; i++) {
        const IdTally *stored = &g_array_index(tallies, IdTally, i);
        sqlite3_stmt *row = sql_query(
            store, "SELECT module, first_address, last_address FROM code_range WHERE id = ?", "i",
            (int64_t)stored->id);
        if (!sql_next(store, row)) {
            sql_damaged(store, "a missing range");
            break;
        }
        int64_t module = sqlite3_column_int64(row, 0);
        RangeTally range = {read_address(snapshot, module, sqlite3_column_int64(row, 1)),
                            read_address(snapshot, module, sqlite3_column_int64(row, 2)),
                            stored->tally};
        g_array_append_val(ranges, range);
    }
    g_array_sort(ranges, compare_ranges);
    return sql_check(store, error) ? g_steal_pointer(&ranges) : NULL;
}

Location *snapshot_location(Snapshot *snapshot, CodeAddress address, GError **error)
{
    if (!snapshot_profile(snapshot, error))
        return NULL;
    Store *store = snapshot->store;
    g_autoptr(Location) location = location_new(address);
    if (code_module(address) >= snapshot->module_ids->len)
        return g_steal_pointer(&location);
    int64_t module = g_array_index(snapshot->module_ids, int64_t, code_module(address));
    int64_t vaddr = code_vaddr(address);
    location->function_start =
        sql_run(store, "SELECT function_start FROM location WHERE module = ? AND address = ?", "ii",
                module, vaddr);
    catalog_read_frames(store, module, location);
    return sql_check(store, error) ? g_steal_pointer(&location) : NULL;
}

bool snapshot_each_function(Snapshot *snapshot, FunctionVisitor visit, void *context,
                            GError **error)
{
    if (!snapshot_profile(snapshot, error))
        return false;
    Store *store = snapshot->store;
    for (guint i = 0; i < snapshot->module_ids->len; i++) {
        sqlite3_stmt *row = sql_query(
            store, "SELECT address, text FROM frame JOIN name ON id = function WHERE module = ?",
            "i", g_array_index(snapshot->module_ids, int64_t, i));
        while (sql_next(store, row))
            visit(code_address(i, code_vaddr(sqlite3_column_int64(row, 0))), sql_text(row, 1),
                  context);
    }
    return sql_check(store, error);
}

bool snapshot_module_first_ns(Snapshot *snapshot, uint32_t module, int64_t *first_ns,
                              GError **error)
{
    if (!snapshot_profile(snapshot, error))
        return false;
    *first_ns = sql_run(snapshot->store, "SELECT first_ns FROM module WHERE id = ?", "i",
                        g_array_index(snapshot->module_ids, int64_t, module));
    return sql_check(snapshot->store, error);
}

GArray *snapshot_module_owners(Snapshot *snapshot, uint32_t module, bool *has_stranger,
                               GError **error)
{
    if (!snapshot_profile(snapshot, error))
        return NULL;
    g_autoptr(GArray) owners = owners_read(
        snapshot->store, g_array_index(snapshot->module_ids, int64_t, module), has_stranger);
    return sql_check(snapshot->store, error) ? g_steal_pointer(&owners) : NULL;
}
