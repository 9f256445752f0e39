#include "db/catalog.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    MAX_REMEMBERED = 1 << 18,
};

struct Catalog {
    Store *store;
    GHashTable *ids;   /* CatalogKey to row id */
    GHashTable *names; /* text to row id */
    int64_t data_version, start_ns;
    int64_t last_transfer, last_range; /* no id up to these is known to be free */
    const GPtrArray *modules;
    GArray *module_ids; /* int64_t for each of modules, 0 until it is used */
};

static guint hash_key(const void *key)
{
    return XXH3_64bits(key, sizeof(CatalogKey));
}

static gboolean equal_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(CatalogKey)) == 0;
}

Catalog *catalog_new(Store *store)
{
    Catalog *catalog = g_new0(Catalog, 1);
    catalog->store = store;
    catalog->ids = g_hash_table_new_full(hash_key, equal_keys, g_free, NULL);
    catalog->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    catalog->module_ids = g_array_new(FALSE, TRUE, sizeof(int64_t));
    return catalog;
}

void catalog_free(Catalog *catalog)
{
    if (!catalog)
        return;
    g_hash_table_unref(catalog->ids);
    g_hash_table_unref(catalog->names);
    g_array_unref(catalog->module_ids);
    g_free(catalog);
}

void catalog_forget_rows(Catalog *catalog)
{
    catalog->last_transfer = catalog->last_range = 0;
    g_hash_table_remove_all(catalog->ids);
}

void catalog_begin(Catalog *catalog, const GPtrArray *modules, int64_t start_ns)
{
    /* It changes when another connection commits, which may have removed rows. */
    int64_t data_version = sql_run(catalog->store, "PRAGMA data_version");
    if (data_version != catalog->data_version || g_hash_table_size(catalog->ids) > MAX_REMEMBERED)
        g_hash_table_remove_all(catalog->ids);
    catalog->data_version = data_version;
    g_hash_table_remove_all(catalog->names);
    catalog->modules = modules;
    catalog->start_ns = start_ns;
    g_array_set_size(catalog->module_ids, 0);
    g_array_set_size(catalog->module_ids, modules ? modules->len : 0);
}

int64_t catalog_module(Catalog *catalog, CodeAddress address)
{
    int64_t *id = &g_array_index(catalog->module_ids, int64_t, code_module(address));
    const Module *module = catalog->modules->pdata[code_module(address)];
    if (*id == 0)
        *id = sql_run(catalog->store,
                      "INSERT INTO module VALUES (NULL, ?1, ?2, ?3, ?4, ?4) ON CONFLICT DO UPDATE"
                      " SET path = ?3, first_ns = min(first_ns, ?4), last_ns = max(last_ns, ?4)"
                      " RETURNING id",
                      module->build_id, module->code_hash, module->path, catalog->start_ns);
    return *id;
}

/* The ids of removed rows are used again, or binaries that come and go would exhaust them. */
static int64_t next_free_id(Store *store, const char *ids_above, int64_t *last)
{
    sqlite3_stmt *row = sql_query(store, ids_above, *last);
    while (sql_next(store, row) && sql_int(row, 0) == *last + 1)
        ++*last;
    sqlite3_reset(row);
    return ++*last;
}

static int64_t insert_transfer(Catalog *catalog, const CatalogKey *key)
{
    Store *store = catalog->store;
    int64_t id =
        sql_run(store,
                "SELECT id FROM transfer WHERE (from_module, from_address, to_module,"
                " to_address, kind, length) = (?, ?, ?, ?, ?, ?)",
                key->from_module, key->from, key->to_module, key->to, key->kind, key->length);
    if (id != 0)
        return id;
    id = next_free_id(store, "SELECT id FROM transfer WHERE id > ? ORDER BY id",
                      &catalog->last_transfer);
    return sql_insert(store, "INSERT INTO transfer VALUES (?, ?, ?, ?, ?, ?, ?)", id,
                      key->from_module, key->from, key->to_module, key->to, key->kind, key->length);
}

static int64_t insert_range(Catalog *catalog, const CatalogKey *key)
{
    Store *store = catalog->store;
    int64_t id = sql_run(
        store, "SELECT id FROM code_range WHERE (module, first_address, last_address) = (?, ?, ?)",
        key->from_module, key->from, key->to);
    if (id != 0)
        return id;
    id = next_free_id(store, "SELECT id FROM code_range WHERE id > ? ORDER BY id",
                      &catalog->last_range);
    return sql_insert(store, "INSERT INTO code_range VALUES (?, ?, ?, ?)", id, key->from_module,
                      key->from, key->to);
}

uint32_t catalog_find(Catalog *catalog, const CatalogKey *key)
{
    int64_t id = GPOINTER_TO_UINT(g_hash_table_lookup(catalog->ids, key));
    if (id != 0)
        return id;
    Store *store = catalog->store;
    id = key->kind == KIND_RANGE ? insert_range(catalog, key) : insert_transfer(catalog, key);
    if (id < 1 || id > MAX_ROW_ID)
        return sql_fail(store, "%s has its limit of %d branches or ranges; record to a new file",
                        store->path, MAX_ROW_ID);
    g_hash_table_insert(catalog->ids, g_memdup2(key, sizeof *key), GUINT_TO_POINTER(id));
    return id;
}

bool catalog_read_key(Store *store, TallyColumn column, int64_t id, CatalogKey *key)
{
    sqlite3_stmt *row =
        sql_query(store,
                  column == OF_TRANSFERS
                      ? "SELECT from_module, from_address, to_module, to_address, kind, length"
                        " FROM transfer WHERE id = ?"
                      : "SELECT module, first_address, module, last_address, 0, 0 FROM code_range"
                        " WHERE id = ?",
                  id);
    if (!sql_next(store, row) || code_module(sql_int(row, 1)) != 0 ||
        code_module(sql_int(row, 3)) != 0 || (uint64_t)sql_int(row, 4) >= TRANSFER_KINDS ||
        (uint64_t)sql_int(row, 5) > UINT8_MAX)
        return sql_damaged(store, "a missing or impossible branch or range");
    *key = (CatalogKey){sql_int(row, 0),
                        sql_int(row, 1),
                        sql_int(row, 2),
                        sql_int(row, 3),
                        column == OF_RANGES ? KIND_RANGE : sql_int(row, 4),
                        sql_int(row, 5)};
    return true;
}

static uint32_t find(Catalog *catalog, CodeAddress from, CodeAddress to, int kind, int length)
{
    CatalogKey key = {
        .from = code_vaddr(from), .to = code_vaddr(to), .kind = kind, .length = length};
    key.from_module = catalog_module(catalog, from);
    key.to_module = catalog_module(catalog, to);
    return catalog_find(catalog, &key);
}

uint32_t catalog_transfer(Catalog *catalog, const Transfer *transfer)
{
    return find(catalog, transfer->from, transfer->to, transfer->kind, transfer->length);
}

uint32_t catalog_range(Catalog *catalog, const RangeTally *range)
{
    return find(catalog, range->first, range->last, KIND_RANGE, 0);
}

int64_t catalog_name(Catalog *catalog, const char *text)
{
    int64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(catalog->names, text));
    if (id == 0) {
        id = sql_run(catalog->store, "SELECT id FROM name WHERE text = ?", text)
                 ?: sql_insert(catalog->store, "INSERT INTO name VALUES (NULL, ?)", text);
        g_hash_table_insert(catalog->names, g_strdup(text), GSIZE_TO_POINTER(id));
    }
    return id;
}

/* A file is one module whether it is stripped or not, and either may be recorded first. */
static LocationRank rank_of(const Location *location)
{
    int64_t detail = location->function_start != 0;
    uint64_t hash = location->function_start;
    for (guint i = 0; i < location->frames->len; i++) {
        const Frame *frame = &g_array_index(location->frames, Frame, i);
        detail |= (frame->function[0] ? 2 : 0) | (frame->line ? 4 : 0);
        hash = XXH3_64bits_withSeed(frame->function, strlen(frame->function), hash + frame->line);
        hash = XXH3_64bits_withSeed(frame->file, strlen(frame->file), hash + frame->column);
    }
    return (LocationRank){detail, hash & INT32_MAX};
}

void catalog_put_location(Catalog *catalog, int64_t module, const Location *location,
                          LocationRank rank)
{
    Store *store = catalog->store;
    int64_t address = code_vaddr(location->address);
    sql_run(store, "REPLACE INTO location VALUES (?, ?, ?, ?, ?)", module, address,
            location->function_start, rank.detail, rank.digest);
    sql_run(store, "DELETE FROM frame WHERE module = ? AND address = ?", module, address);
    for (int64_t depth = 0; depth < location->frames->len; depth++) {
        const Frame *frame = &g_array_index(location->frames, Frame, depth);
        int64_t function = catalog_name(catalog, frame->function),
                file = catalog_name(catalog, frame->file);
        sql_run(store, "INSERT INTO frame VALUES (?, ?, ?, ?, ?, ?, ?)", module, address, depth,
                function, file, frame->line, frame->column);
    }
}

void catalog_add_location(Catalog *catalog, const Location *location)
{
    int64_t module = catalog_module(catalog, location->address),
            address = code_vaddr(location->address);
    LocationRank rank = rank_of(location);
    if (!sql_run(catalog->store,
                 "SELECT 1 FROM location WHERE module = ? AND address = ? AND detail >= ?", module,
                 address, rank.detail))
        catalog_put_location(catalog, module, location, rank);
}

void catalog_read_frames(Store *store, int64_t module, Location *location)
{
    sqlite3_stmt *row = sql_query(store,
                                  "SELECT (SELECT text FROM name WHERE id = function),"
                                  " (SELECT text FROM name WHERE id = file), line, col"
                                  " FROM frame WHERE module = ? AND address = ? ORDER BY depth",
                                  module, code_vaddr(location->address));
    while (sql_next(store, row))
        location_add_frame(location, sql_text(row, 0), sql_text(row, 1), sql_int(row, 2),
                           sql_int(row, 3));
}
