#include "db/catalog.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/address_set.h"
#include "db/locations.h"

enum {
    MAX_NAME_BYTES_KEPT = 2 << 20,
    MAX_IDLE_LOCATED_BYTES = 1 << 20,
    BYTES_PER_ENTRY = 64, /* of a hash table, with what malloc() adds */
};

/* The addresses of one module that have a location. */
typedef struct {
    AddressSet addresses; /* with the location's detail in place of a module */
    unsigned details;     /* a bit for each that occurs */
    bool is_used;
} Located;

struct Catalog {
    Store *store;
    KeyCache *keys;
    GHashTable *located; /* by the module's row */
    GHashTable *names;   /* text to row id */
    size_t name_bytes;
    int64_t data_version, start_ns;
    const GPtrArray *modules;
    GArray *module_ids; /* int64_t for each of modules, 0 until it is used */
};

/* The names of C++ are too long for g_str_hash(). */
static guint hash_text(const void *text)
{
    return XXH3_64bits(text, strlen(text));
}

static void located_free(void *located)
{
    address_set_clear(&((Located *)located)->addresses);
    g_free(located);
}

Catalog *catalog_new(Store *store)
{
    Catalog *catalog = g_new0(Catalog, 1);
    catalog->store = store;
    catalog->keys = key_cache_new(store);
    catalog->located = g_hash_table_new_full(NULL, NULL, NULL, located_free);
    catalog->names = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);
    catalog->module_ids = g_array_new(FALSE, TRUE, sizeof(int64_t));
    return catalog;
}

void catalog_free(Catalog *catalog)
{
    if (!catalog)
        return;
    key_cache_free(catalog->keys);
    g_hash_table_unref(catalog->located);
    g_hash_table_unref(catalog->names);
    g_array_unref(catalog->module_ids);
    g_free(catalog);
}

static void forget_names(Catalog *catalog)
{
    g_hash_table_remove_all(catalog->names);
    catalog->name_bytes = 0;
}

void catalog_forget_rows(Catalog *catalog)
{
    key_cache_forget(catalog->keys);
    g_hash_table_remove_all(catalog->located);
    forget_names(catalog);
}

static void trim_located(Catalog *catalog)
{
    size_t idle_bytes = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, catalog->located);
    for (Located *located; g_hash_table_iter_next(&each, NULL, (void **)&located);) {
        size_t bytes = located->is_used ? 0 : address_set_bytes(&located->addresses);
        located->is_used = false;
        if (idle_bytes + bytes > MAX_IDLE_LOCATED_BYTES)
            g_hash_table_iter_remove(&each);
        else
            idle_bytes += bytes;
    }
}

void catalog_begin(Catalog *catalog, const GPtrArray *modules, int64_t start_ns)
{
    /* It changes when another connection commits, which may have added or removed rows. */
    int64_t data_version = sql_run(catalog->store, "PRAGMA data_version");
    if (data_version != catalog->data_version)
        catalog_forget_rows(catalog);
    catalog->data_version = data_version;
    key_cache_trim(catalog->keys);
    trim_located(catalog);
    if (catalog->name_bytes > MAX_NAME_BYTES_KEPT)
        forget_names(catalog);
    catalog->modules = modules;
    catalog->start_ns = start_ns;
    g_array_set_size(catalog->module_ids, 0);
    g_array_set_size(catalog->module_ids, modules ? modules->len : 0);
}

int64_t catalog_module(Catalog *catalog, CodeAddress address)
{
    int64_t *id = &g_array_index(catalog->module_ids, int64_t, code_module(address));
    if (*id != 0)
        return *id;
    const Module *module = catalog->modules->pdata[code_module(address)];
    *id = sql_run(catalog->store,
                  "INSERT INTO module VALUES (NULL, ?1, ?2, ?3, ?4, ?4) ON CONFLICT DO UPDATE"
                  " SET path = ?3, first_ns = min(first_ns, ?4), last_ns = max(last_ns, ?4)"
                  " RETURNING id",
                  module->build_id, module->code_hash, module->path, catalog->start_ns);
    return *id;
}

KeyCache *catalog_keys(Catalog *catalog)
{
    return catalog->keys;
}

static CatalogKey key_of(Catalog *catalog, const Transfer *transfer)
{
    CatalogKey key = {.packed = packed_key(code_vaddr(transfer->from), code_vaddr(transfer->to),
                                           transfer->kind, transfer->length)};
    key.from_module = catalog_module(catalog, transfer->from);
    key.to_module = catalog_module(catalog, transfer->to);
    return key;
}

void catalog_ask_transfer(Catalog *catalog, const Transfer *transfer, uint32_t *id)
{
    keys_ask(catalog->keys, OF_TRANSFERS, key_of(catalog, transfer), id);
}

void catalog_ask_range(Catalog *catalog, const RangeTally *range, uint32_t *id)
{
    keys_ask(catalog->keys, OF_RANGES,
             key_of(catalog, &(Transfer){.from = range->first, .to = range->last}), id);
}

int64_t catalog_name(Catalog *catalog, const char *text)
{
    int64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(catalog->names, text));
    if (id == 0) {
        id = sql_run(catalog->store, "SELECT id FROM name WHERE text = ?", text)
                 ?: sql_insert(catalog->store, "INSERT INTO name VALUES (NULL, ?)", text);
        g_hash_table_insert(catalog->names, g_strdup(text), GSIZE_TO_POINTER(id));
        catalog->name_bytes += strlen(text) + BYTES_PER_ENTRY;
    }
    return id;
}

/* A file is one module whether it is stripped or not, and either may be recorded first. */
static unsigned detail_of(const Location *location)
{
    unsigned detail = location->function_start != 0;
    for (guint i = 0; i < location->frames->len; i++) {
        const Frame *frame = &g_array_index(location->frames, Frame, i);
        detail |= (frame->function[0] ? 2 : 0) | (frame->line ? 4 : 0);
    }
    return detail;
}

static void list_location(Catalog *catalog, LocationList *list, int64_t module,
                          const Location *location)
{
    StoredLocation stored = {code_vaddr(location->address), location->function_start,
                             .frame_count = MIN(location->frames->len, MAX_STORED_FRAMES),
                             .detail = detail_of(location)};
    for (guint depth = 0; depth < stored.frame_count; depth++) {
        const Frame *frame = &g_array_index(location->frames, Frame, depth);
        StoredFrame each = {.line = frame->line, .column = frame->column};
        each.function = catalog_name(catalog, frame->function);
        each.file = catalog_name(catalog, frame->file);
        g_array_append_val(list->frames, each);
    }
    location_list_add(list, catalog->store, module, stored);
}

void catalog_put_locations(Catalog *catalog, int64_t module, const GPtrArray *locations)
{
    g_auto(LocationList) list = location_list_new();
    for (guint i = 0; i < locations->len; i++)
        list_location(catalog, &list, module, locations->pdata[i]);
    location_list_store(&list, catalog->store, module);
    g_hash_table_remove(catalog->located, GSIZE_TO_POINTER(module));
}

/* Returns whether that is more than was known. */
static bool note_location(Located *located, uint64_t vaddr, unsigned detail)
{
    for (unsigned more = detail + 1; more <= MOST_DETAIL; more++)
        if (located->details >> more & 1 &&
            address_set_contains(&located->addresses, code_address(more, vaddr)))
            return false;
    located->details |= 1 << detail;
    return address_set_add(&located->addresses, code_address(detail, vaddr));
}

static Located *find_located(Catalog *catalog, int64_t module)
{
    Located *located = g_hash_table_lookup(catalog->located, GSIZE_TO_POINTER(module));
    if (located)
        return located;
    located = g_new(Located, 1);
    *located = (Located){.addresses = address_set_new()};
    g_auto(LocationList) list = location_list_new();
    for (sqlite3_stmt *chunks = locations_select(catalog->store, module);
         location_list_next(&list, catalog->store, chunks);)
        for (guint i = 0; i < list.locations->len; i++) {
            const StoredLocation *each = &g_array_index(list.locations, StoredLocation, i);
            note_location(located, each->vaddr, each->detail);
        }
    g_hash_table_insert(catalog->located, GSIZE_TO_POINTER(module), located);
    return located;
}

void catalog_add_locations(Catalog *catalog, const GPtrArray *locations)
{
    g_auto(LocationList) list = location_list_new();
    Located *located = NULL;
    int64_t module = 0;
    for (guint i = 0; i < locations->len; i++) {
        const Location *location = locations->pdata[i];
        int64_t next = catalog_module(catalog, location->address);
        if (!located || next != module) {
            location_list_store(&list, catalog->store, module);
            located = find_located(catalog, module = next);
            located->is_used = true;
        }
        if (note_location(located, code_vaddr(location->address), detail_of(location)))
            list_location(catalog, &list, module, location);
    }
    location_list_store(&list, catalog->store, module);
}
