#include "db/copier.h"

#include "db/catalog.h"
#include "db/exact_runs.h"
#include "db/instructions.h"
#include "db/lineage.h"
#include "db/locations.h"
#include "db/owners.h"
#include "db/path_chunks.h"
#include "db/totals.h"

/* What a transfer or range of the input became in the output. */
typedef struct {
    uint32_t id;
    uint32_t serial; /* of the last segment whose totals listed it */
} CopiedRow;

struct Copier {
    Store *out, *in;
    Clocks out_clocks, in_clocks;
    GHashTable *modules;                /* from rows of the input to rows of the output */
    GArray *copied_rows[TALLY_COLUMNS]; /* CopiedRow, by the input's id */
    uint32_t serial;                    /* of the segment being copied, from 1 */
    int64_t copy;                       /* its row in the output */
    TallySum totals;                    /* its totals, by the ids of the output */
};

Copier *copier_new(Store *out, Store *in)
{
    Copier *copier = g_new0(Copier, 1);
    copier->out = out;
    copier->in = in;
    /* In this order, the time between the readings cannot add to an age. */
    copier->in_clocks = clocks_read(in);
    copier->out_clocks = clocks_advance(out);
    copier->modules = g_hash_table_new(NULL, NULL);
    for (int column = 0; column < TALLY_COLUMNS; column++)
        copier->copied_rows[column] = g_array_new(FALSE, TRUE, sizeof(CopiedRow));
    copier->totals = tally_sum_new();
    catalog_begin(out->catalog, NULL, 0);
    return copier;
}

void copier_free(Copier *copier)
{
    if (!copier)
        return;
    g_hash_table_unref(copier->modules);
    for (int column = 0; column < TALLY_COLUMNS; column++)
        g_array_unref(copier->copied_rows[column]);
    tally_sum_clear(&copier->totals);
    g_free(copier);
}

ClockStamp copier_stamp(const Copier *copier, sqlite3_stmt *row, int column)
{
    ClockStamp stamp = {sql_int(row, column), sql_int(row, column + 1)};
    return clock_stamp_copy(stamp, &copier->in_clocks, &copier->out_clocks);
}

/* The path is that of the latest recording. */
static int64_t copy_module(Copier *copier, int64_t module)
{
    int64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(copier->modules, GSIZE_TO_POINTER(module)));
    if (id != 0)
        return id;
    sqlite3_stmt *row = sql_query(
        copier->in, "SELECT build_id, code_hash, path, first_ns, last_ns FROM module WHERE id = ?",
        module);
    if (!sql_next(copier->in, row))
        return sql_damaged(copier->in, "a missing module");
    id = sql_run(copier->out,
                 "INSERT INTO module VALUES (NULL, ?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE"
                 " SET path = iif((?5, ?3) > (last_ns, path), ?3, path),"
                 " first_ns = min(first_ns, ?4), last_ns = max(last_ns, ?5) RETURNING id",
                 sql_text(row, 0), sql_text(row, 1), sql_text(row, 2), sql_int(row, 3),
                 sql_int(row, 4));
    g_hash_table_insert(copier->modules, GSIZE_TO_POINTER(module), GSIZE_TO_POINTER(id));
    return id;
}

static void translate_totals(Copier *copier, int64_t segment, TallyColumn column)
{
    g_autoptr(GArray) tallies = totals_read(copier->in, segment, column);
    const IdTally *all = (const IdTally *)tallies->data;
    GArray *copied = copier->copied_rows[column];
    if (tallies->len > 0)
        g_array_set_size(copied, MAX(copied->len, all[tallies->len - 1].id + 1));
    CopiedRow *rows = (CopiedRow *)copied->data;
    KeyCache *keys = catalog_keys(copier->out->catalog);
    g_auto(KeyReader) reader = key_reader_new(copier->in, column);
    for (guint i = 0; i < tallies->len; i++) {
        CatalogKey key;
        if (rows[all[i].id].id != 0 || !key_reader_get(&reader, all[i].id, &key))
            continue;
        key.from_module = copy_module(copier, key.from_module);
        key.to_module = copy_module(copier, key.to_module);
        keys_ask(keys, column, key, &rows[all[i].id].id);
    }
    keys_settle(keys);
    for (guint i = 0; i < tallies->len; i++) {
        rows[all[i].id].serial = copier->serial;
        tally_sum_add(&copier->totals, column, (IdTally){rows[all[i].id].id, all[i].tally});
    }
}

static uint32_t translate_transfer(Copier *copier, uint64_t id)
{
    const GArray *copied_rows = copier->copied_rows[OF_TRANSFERS];
    if (id < copied_rows->len && g_array_index(copied_rows, CopiedRow, id).serial == copier->serial)
        return g_array_index(copied_rows, CopiedRow, id).id;
    return sql_damaged(copier->in, "a path through an unknown branch");
}

static const GArray *translate_steps(Copier *copier, GArray *steps)
{
    uint32_t *all = (uint32_t *)steps->data;
    for (size_t i = 0, count = steps->len; i < count; i++)
        all[i] = translate_transfer(copier, all[i]);
    return steps;
}

static void copy_paths(Copier *copier, int64_t segment, int64_t copy, uint64_t expected_steps)
{
    Store *in = copier->in;
    sqlite3_stmt *row = sql_query(in,
                                  "SELECT heads, steps, step_count, level FROM path_chunk"
                                  " WHERE segment = ? ORDER BY level, step_count, id",
                                  segment);
    g_autoptr(GArray) heads = g_array_new(FALSE, FALSE, sizeof(PathHead));
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint64_t total = 0;
    while (sql_next(in, row) && path_chunk_decode(in, row, heads, steps)) {
        int64_t level = sql_int(row, 3);
        if (level < LOWEST_LEVEL || level > HIGHEST_LEVEL)
            sql_damaged(in, "an impossible level");
        g_autoptr(GBytes) blob = sql_bytes(row, 0);
        path_chunk_write(copier->out, copy, level, blob, translate_steps(copier, steps));
        total += steps->len;
    }
    if (total != expected_steps)
        sql_damaged(in, "some paths are missing");
}

static void copy_exact_piece(int64_t thread, GArray *steps, void *context)
{
    Copier *copier = context;
    exact_runs_write_piece(copier->out, copier->copy, thread, translate_steps(copier, steps));
}

static void copy_mispredicts(Copier *copier, int64_t segment, int64_t copy)
{
    sqlite3_stmt *row =
        sql_query(copier->in, "SELECT transfer, count FROM mispredict WHERE segment = ?", segment);
    while (sql_next(copier->in, row)) {
        int64_t transfer = translate_transfer(copier, sql_int(row, 0));
        int64_t count = sql_int(row, 1);
        if (count < 0)
            sql_damaged(copier->in, "a negative counter");
        sql_run(copier->out, "INSERT INTO mispredict VALUES (?, ?, ?)", copy, transfer, count);
    }
}

static void copy_endings(Copier *copier, int64_t segment, int64_t copy)
{
    sqlite3_stmt *row = sql_query(
        copier->in,
        "SELECT module, address, reason, instruction, count FROM ending WHERE segment = ?",
        segment);
    while (sql_next(copier->in, row)) {
        int64_t count = sql_int(row, 4);
        if (count < 0 || count > UINT32_MAX * (int64_t)UINT16_MAX)
            sql_damaged(copier->in, "an impossible counter");
        sql_run(copier->out, "INSERT INTO ending VALUES (?, ?, ?, ?, ?, ?)", copy,
                copy_module(copier, sql_int(row, 0)), sql_int(row, 1), sql_text(row, 2),
                sql_text(row, 3), count);
    }
}

static void copy_instructions(Copier *copier, int64_t segment, int64_t copy)
{
    sqlite3_stmt *row = sql_query(
        copier->in, "SELECT " INSTRUCTION_COLUMNS " FROM instruction WHERE segment = ?", segment);
    while (sql_next(copier->in, row)) {
        InstructionTally tally = instruction_from_row(copier->in, row);
        instructions_add(copier->out, copy, copy_module(copier, sql_int(row, 0)), &tally);
    }
}

/* Copies rows of a name and a number as they are, so a later release's counters are kept. */
static void copy_named(Copier *copier, const char *select, int64_t segment, const char *insert,
                       int64_t copy)
{
    sqlite3_stmt *row = sql_query(copier->in, select, segment);
    while (sql_next(copier->in, row))
        sql_run(copier->out, insert, copy, sql_text(row, 0), sql_int(row, 1));
}

static int64_t copy_segment_row(Copier *copier, int64_t segment, const SegmentSummary *summary)
{
    sqlite3_stmt *row = sql_query(
        copier->in,
        "SELECT revision, path_mass, path_floor, elapsed_ns, order_ns FROM segment WHERE id = ?",
        segment);
    if (!sql_next(copier->in, row) || sql_int(row, 0) < 1 || sql_int(row, 0) > MAX_REVISION)
        return sql_damaged(copier->in, "an impossible revision");
    const Segment *labels = &summary->segment;
    ClockStamp stamp = copier_stamp(copier, row, 3);
    return sql_insert(
        copier->out,
        "INSERT INTO segment VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        labels->id, labels->host, labels->source, weighting_name(labels->weighting),
        labels->start_ns, labels->end_ns, sql_int(row, 0), summary->recordings, summary->path_steps,
        sqlite3_column_double(row, 1), sql_int(row, 2), summary->kept_steps, summary->exact_steps,
        stamp.elapsed_ns, stamp.order_ns);
}

int64_t copier_copy_segment(Copier *copier, int64_t segment, const SegmentSummary *summary)
{
    copier->serial++;
    int64_t copy = copier->copy = copy_segment_row(copier, segment, summary);
    translate_totals(copier, segment, OF_TRANSFERS);
    translate_totals(copier, segment, OF_RANGES);
    tally_sum_write(&copier->totals, copier->out, copy);
    copy_named(copier, "SELECT name, value FROM counter WHERE segment = ?", segment,
               "INSERT INTO counter VALUES (?, ?, ?)", copy);
    copy_named(copier, "SELECT uuid, revision FROM rolled_up WHERE segment = ?", segment,
               "INSERT INTO rolled_up VALUES (?, ?, ?)", copy);
    copy_mispredicts(copier, segment, copy);
    copy_endings(copier, segment, copy);
    copy_instructions(copier, segment, copy);
    copy_paths(copier, segment, copy, summary->kept_steps);
    exact_runs_read(copier->in, segment, summary->exact_steps, copy_exact_piece, copier);
    return copy;
}

static void copy_better_locations(Copier *copier, int64_t module, int64_t copy)
{
    g_autoptr(LocationTable) theirs = location_table_read(copier->in, module);
    g_autoptr(LocationTable) ours = location_table_read(copier->out, copy);
    g_autoptr(GPtrArray) better = g_ptr_array_new_with_free_func((GDestroyNotify)location_free);
    for (guint i = 0; i < theirs->locations.records->len; i++) {
        const StoredLocation *each = location_table_at(theirs, i);
        const StoredLocation *own = location_table_find(ours, each->vaddr);
        if (!own || location_table_compare(theirs, each, ours, own) > 0)
            g_ptr_array_add(better, location_table_get(theirs, each->vaddr));
        if (better->len == FULL_LOCATION_LIST) {
            catalog_put_locations(copier->out->catalog, copy, better);
            g_ptr_array_set_size(better, 0);
        }
    }
    catalog_put_locations(copier->out->catalog, copy, better);
}

void copier_copy_locations(Copier *copier)
{
    sqlite3_stmt *row = sql_query(copier->in, "SELECT id, build_id, code_hash FROM module");
    while (sql_next(copier->in, row)) {
        if (!sql_run(copier->out, "SELECT 1 FROM module WHERE (build_id, code_hash) = (?, ?)",
                     sql_text(row, 1), sql_text(row, 2)))
            continue;
        int64_t module = sql_int(row, 0), copy = copy_module(copier, module);
        owners_copy(copier->out, copy, copier->in, module);
        copy_better_locations(copier, module, copy);
    }
}
