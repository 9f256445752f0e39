#include "db/copier.h"

#include "db/catalog.h"
#include "db/lineage.h"
#include "db/owners.h"
#include "db/path_chunks.h"
#include "db/totals.h"

/* What a row of the input became. */
typedef struct {
    uint32_t id;
    uint32_t serial; /* of the last segment whose totals listed it */
} Image;

struct Copier {
    Store *out, *in;
    Clocks out_clocks, in_clocks;
    GHashTable *modules;           /* from rows of the input to rows of the output */
    GArray *images[TALLY_COLUMNS]; /* Image, by the input's id */
    uint32_t serial;               /* of the segment in hand */
    GArray *heads, *steps;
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
        copier->images[column] = g_array_new(FALSE, TRUE, sizeof(Image));
    copier->heads = g_array_new(FALSE, FALSE, sizeof(PathHead));
    copier->steps = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    catalog_begin(out->catalog, NULL, 0);
    return copier;
}

void copier_free(Copier *copier)
{
    if (!copier)
        return;
    g_hash_table_unref(copier->modules);
    for (int column = 0; column < TALLY_COLUMNS; column++)
        g_array_unref(copier->images[column]);
    g_array_unref(copier->heads);
    g_array_unref(copier->steps);
    g_free(copier);
}

Stamp copier_stamp(const Copier *copier, sqlite3_stmt *row, int column)
{
    Stamp stamp = {sqlite3_column_int64(row, column), sqlite3_column_int64(row, column + 1)};
    return stamp_copy(stamp, &copier->in_clocks, &copier->out_clocks);
}

/* The path is that of the latest recording. */
static int64_t copy_module(Copier *copier, int64_t module)
{
    int64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(copier->modules, GSIZE_TO_POINTER(module)));
    if (id != 0)
        return id;
    sqlite3_stmt *row = sql_query(
        copier->in, "SELECT build_id, code_hash, path, first_ns, last_ns FROM module WHERE id = ?",
        "i", module);
    if (!sql_next(copier->in, row))
        return sql_damaged(copier->in, "a missing module");
    id = sql_run(copier->out,
                 "INSERT INTO module VALUES (NULL, ?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE"
                 " SET path = iif((?5, ?3) > (last_ns, path), ?3, path),"
                 " first_ns = min(first_ns, ?4), last_ns = max(last_ns, ?5) RETURNING id",
                 "tttii", sql_text(row, 0), sql_text(row, 1), sql_text(row, 2),
                 (int64_t)sqlite3_column_int64(row, 3), (int64_t)sqlite3_column_int64(row, 4));
    g_hash_table_insert(copier->modules, GSIZE_TO_POINTER(module), GSIZE_TO_POINTER(id));
    return id;
}

static uint32_t copy_catalog_row(Copier *copier, TallyColumn column, int64_t id)
{
    sqlite3_stmt *row =
        sql_query(copier->in,
                  column == OF_TRANSFERS
                      ? "SELECT from_module, from_address, to_module, to_address, kind, length"
                        " FROM transfer WHERE id = ?"
                      : "SELECT module, first_address, module, last_address, 0, 0 FROM code_range"
                        " WHERE id = ?",
                  "i", id);
    if (!sql_next(copier->in, row) || code_module(sqlite3_column_int64(row, 1)) != 0 ||
        code_module(sqlite3_column_int64(row, 3)) != 0 ||
        (uint64_t)sqlite3_column_int64(row, 4) >= TRANSFER_KINDS ||
        (uint64_t)sqlite3_column_int64(row, 5) > UINT8_MAX)
        return sql_damaged(copier->in, "a missing or impossible branch or range");
    CatalogKey key = {.from = sqlite3_column_int64(row, 1),
                      .to = sqlite3_column_int64(row, 3),
                      .kind = column == OF_RANGES ? KIND_RANGE : sqlite3_column_int(row, 4),
                      .length = sqlite3_column_int(row, 5)};
    key.from_module = copy_module(copier, sqlite3_column_int64(row, 0));
    key.to_module = copy_module(copier, sqlite3_column_int64(row, 2));
    return catalog_find(copier->out->catalog, &key);
}

static GArray *translate_totals(Copier *copier, int64_t segment, TallyColumn column)
{
    GArray *tallies = tallies_new(), *images = copier->images[column];
    totals_read(copier->in, segment, column, tallies);
    for (guint i = 0; i < tallies->len; i++) {
        IdTally *each = &g_array_index(tallies, IdTally, i);
        if (each->id >= images->len)
            g_array_set_size(images, each->id + 1);
        Image *image = &g_array_index(images, Image, each->id);
        *image = (Image){image->id ?: copy_catalog_row(copier, column, each->id), copier->serial};
        each->id = image->id;
    }
    tallies_fold(tallies);
    return tallies;
}

static uint32_t translate_transfer(Copier *copier, uint64_t id)
{
    const GArray *images = copier->images[OF_TRANSFERS];
    if (id < images->len && g_array_index(images, Image, id).serial == copier->serial)
        return g_array_index(images, Image, id).id;
    return sql_damaged(copier->in, "a path through an unknown branch");
}

static GBytes *translate_steps(Copier *copier)
{
    uint32_t *steps = (uint32_t *)copier->steps->data;
    for (size_t i = 0, count = copier->steps->len; i < count; i++)
        steps[i] = translate_transfer(copier, steps[i]);
    return blob_from_steps(steps, copier->steps->len);
}

static void copy_paths(Copier *copier, int64_t segment, int64_t copy, uint64_t expected_steps)
{
    Store *in = copier->in;
    sqlite3_stmt *row = sql_query(in,
                                  "SELECT heads, steps, step_count, level FROM path_chunk"
                                  " WHERE segment = ? ORDER BY level, step_count, id",
                                  "i", segment);
    uint64_t total = 0;
    while (sql_next(in, row) && path_chunk_decode(in, row, copier->heads, copier->steps)) {
        int64_t level = sqlite3_column_int64(row, 3);
        if (level < LOWEST_LEVEL || level > HIGHEST_LEVEL)
            sql_damaged(in, "an impossible level");
        g_autoptr(GBytes) heads = sql_bytes(row, 0), steps = translate_steps(copier);
        sql_run(copier->out, "INSERT INTO path_chunk VALUES (NULL, ?, ?, ?, ?, ?)", "iiibb", copy,
                level, (int64_t)copier->steps->len, heads, steps);
        total += copier->steps->len;
    }
    if (total != expected_steps)
        sql_damaged(in, "some paths are missing");
}

static void copy_runs(Copier *copier, int64_t segment, int64_t copy, uint64_t expected_steps)
{
    Store *in = copier->in;
    sqlite3_stmt *row =
        sql_query(in, "SELECT steps, thread FROM run_piece WHERE segment = ? ORDER BY thread, id",
                  "i", segment);
    uint64_t total = 0;
    while (sql_next(in, row)) {
        g_autoptr(GBytes) stored = sql_bytes(row, 0);
        if (!blob_to_steps(stored, g_array_set_size(copier->steps, 0)))
            sql_damaged(in, "unreadable paths");
        g_autoptr(GBytes) steps = translate_steps(copier);
        sql_run(copier->out, "INSERT INTO run_piece VALUES (NULL, ?, ?, ?)", "iib", copy,
                (int64_t)sqlite3_column_int64(row, 1), steps);
        total += copier->steps->len;
    }
    if (total != expected_steps)
        sql_damaged(in, "a piece of a run is missing");
}

static void copy_mispredicts(Copier *copier, int64_t segment, int64_t copy)
{
    sqlite3_stmt *row = sql_query(
        copier->in, "SELECT transfer, count FROM mispredict WHERE segment = ?", "i", segment);
    while (sql_next(copier->in, row)) {
        int64_t transfer = translate_transfer(copier, sqlite3_column_int64(row, 0));
        int64_t count = sqlite3_column_int64(row, 1);
        if (count < 0)
            sql_damaged(copier->in, "a negative counter");
        sql_run(copier->out, "INSERT INTO mispredict VALUES (?, ?, ?)", "iii", copy, transfer,
                count);
    }
}

static void copy_endings(Copier *copier, int64_t segment, int64_t copy)
{
    sqlite3_stmt *row = sql_query(
        copier->in,
        "SELECT module, address, reason, instruction, count FROM ending WHERE segment = ?", "i",
        segment);
    while (sql_next(copier->in, row)) {
        int64_t count = sqlite3_column_int64(row, 4);
        if (count < 0 || count > UINT32_MAX * (int64_t)UINT16_MAX)
            sql_damaged(copier->in, "an impossible counter");
        sql_run(copier->out, "INSERT INTO ending VALUES (?, ?, ?, ?, ?, ?)", "iiitti", copy,
                copy_module(copier, sqlite3_column_int64(row, 0)),
                (int64_t)sqlite3_column_int64(row, 1), sql_text(row, 2), sql_text(row, 3), count);
    }
}

/* Rows of a text and a number. So a later release's counters come through too. */
static void copy_named(Copier *copier, const char *select, int64_t segment, const char *insert,
                       int64_t copy)
{
    sqlite3_stmt *row = sql_query(copier->in, select, "i", segment);
    while (sql_next(copier->in, row))
        sql_run(copier->out, insert, "iti", copy, sql_text(row, 0),
                (int64_t)sqlite3_column_int64(row, 1));
}

static int64_t copy_segment_row(Copier *copier, int64_t segment, const SegmentSummary *summary)
{
    sqlite3_stmt *row = sql_query(
        copier->in,
        "SELECT revision, path_mass, path_floor, elapsed_ns, order_ns FROM segment WHERE id = ?",
        "i", segment);
    if (!sql_next(copier->in, row) || sqlite3_column_int64(row, 0) < 1 ||
        sqlite3_column_int64(row, 0) > MAX_REVISION)
        return sql_damaged(copier->in, "an impossible revision");
    const Segment *labels = &summary->segment;
    Stamp stamp = copier_stamp(copier, row, 3);
    return sql_insert(
        copier->out,
        "INSERT INTO segment VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "ttttiiiiifiiiii", labels->id, labels->host, labels->source,
        weighting_name(labels->weighting), labels->start_ns, labels->end_ns,
        (int64_t)sqlite3_column_int64(row, 0), (int64_t)summary->recordings,
        (int64_t)summary->path_steps, sqlite3_column_double(row, 1),
        (int64_t)sqlite3_column_int64(row, 2), (int64_t)summary->kept_steps,
        (int64_t)summary->run_steps, stamp.elapsed_ns, stamp.order_ns);
}

int64_t copier_copy_segment(Copier *copier, int64_t segment, const SegmentSummary *summary)
{
    copier->serial++;
    int64_t copy = copy_segment_row(copier, segment, summary);
    g_autoptr(GArray) transfers = translate_totals(copier, segment, OF_TRANSFERS);
    g_autoptr(GArray) ranges = translate_totals(copier, segment, OF_RANGES);
    totals_write(copier->out, copy, transfers, ranges);
    copy_named(copier, "SELECT name, value FROM counter WHERE segment = ?", segment,
               "INSERT INTO counter VALUES (?, ?, ?)", copy);
    copy_named(copier, "SELECT uuid, revision FROM rolled_up WHERE segment = ?", segment,
               "INSERT INTO rolled_up VALUES (?, ?, ?)", copy);
    copy_mispredicts(copier, segment, copy);
    copy_endings(copier, segment, copy);
    copy_paths(copier, segment, copy, summary->kept_steps);
    copy_runs(copier, segment, copy, summary->run_steps);
    return copy;
}

typedef struct {
    int64_t address, function_start;
    LocationRank rank;
} LocationRow;

/* The store's next location of the module, or one past every address. */
static LocationRow next_location(Store *store, sqlite3_stmt *row)
{
    if (!sql_next(store, row))
        return (LocationRow){.address = INT64_MAX};
    return (LocationRow){sqlite3_column_int64(row, 0),
                         sqlite3_column_int64(row, 1),
                         {sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)}};
}

/* Walks both lists side by side, because in a fleet nearly all of them are the same. */
static GArray *find_better_locations(Copier *copier, int64_t module, int64_t copy)
{
    static const char list[] = "SELECT address, function_start, detail, digest FROM location"
                               " WHERE module = ? ORDER BY address";
    GArray *better = g_array_new(FALSE, FALSE, sizeof(LocationRow));
    sqlite3_stmt *theirs = sql_query(copier->in, list, "i", module);
    sqlite3_stmt *ours = sql_query(copier->out, list, "i", copy);
    LocationRow own = next_location(copier->out, ours);
    for (LocationRow each; (each = next_location(copier->in, theirs)).address != INT64_MAX;) {
        if (code_module(each.address) != 0)
            sql_damaged(copier->in, "an impossible address");
        while (own.address < each.address)
            own = next_location(copier->out, ours);
        if (own.address != each.address || each.rank.detail > own.rank.detail ||
            (each.rank.detail == own.rank.detail && each.rank.digest > own.rank.digest))
            g_array_append_val(better, each);
    }
    sqlite3_reset(ours);
    return better;
}

void copier_copy_locations(Copier *copier)
{
    sqlite3_stmt *row = sql_query(copier->in, "SELECT id, build_id, code_hash FROM module", "");
    while (sql_next(copier->in, row)) {
        if (!sql_run(copier->out, "SELECT 1 FROM module WHERE (build_id, code_hash) = (?, ?)", "tt",
                     sql_text(row, 1), sql_text(row, 2)))
            continue;
        int64_t module = sqlite3_column_int64(row, 0), copy = copy_module(copier, module);
        owners_copy(copier->out, copy, copier->in, module);
        g_autoptr(GArray) better = find_better_locations(copier, module, copy);
        for (guint i = 0; i < better->len; i++) {
            const LocationRow *each = &g_array_index(better, LocationRow, i);
            g_autoptr(Location) location = location_new(each->address);
            location->function_start = each->function_start;
            catalog_read_frames(copier->in, module, location);
            catalog_put_location(copier->out->catalog, copy, location, each->rank);
        }
    }
}
