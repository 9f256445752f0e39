#include "db/keys.h"

#include "base/index_table.h"

enum {
    MAX_IDLE_KEYS = 1 << 16,
    NEARBY_KEYS = 8,
};

typedef struct {
    PackedKey key;
    uint32_t id; /* 0 until it is stored */
} __attribute__((packed, aligned(4))) KnownKey;

typedef struct {
    int64_t column, from_module, to_module;
} GroupName;

/* All the keys of one column and one pair of modules. */
typedef struct {
    GroupName name;
    IndexTable keys; /* KnownKey */
    guint stored;    /* the first so many have ids */
    guint next;      /* where the next key is expected */
    bool is_used;
} KeyGroup;

typedef struct {
    KeyGroup *group;
    uint32_t index, *id;
} PendingId;

struct KeyCache {
    Store *store;
    GHashTable *groups;
    KeyGroup *last;
    GArray *pending_ids;
    int64_t last_id[TALLY_COLUMNS]; /* no id up to these is known to be free */
};

static guint hash_name(const void *name)
{
    return index_table_hash(name, sizeof(GroupName));
}

static gboolean equal_names(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(GroupName)) == 0;
}

static void group_free(void *group)
{
    index_table_clear(&((KeyGroup *)group)->keys);
    g_free(group);
}

KeyCache *key_cache_new(Store *store)
{
    KeyCache *cache = g_new0(KeyCache, 1);
    cache->store = store;
    cache->groups = g_hash_table_new_full(hash_name, equal_names, group_free, NULL);
    cache->pending_ids = g_array_new(FALSE, FALSE, sizeof(PendingId));
    return cache;
}

void key_cache_free(KeyCache *cache)
{
    g_hash_table_unref(cache->groups);
    g_array_unref(cache->pending_ids);
    g_free(cache);
}

void key_cache_forget(KeyCache *cache)
{
    g_hash_table_remove_all(cache->groups);
    cache->last = NULL;
    memset(cache->last_id, 0, sizeof cache->last_id);
}

void key_cache_trim(KeyCache *cache)
{
    size_t idle_keys = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, cache->groups);
    for (KeyGroup *group; g_hash_table_iter_next(&each, (void **)&group, NULL);) {
        size_t keys = group->is_used ? 0 : group->stored + sizeof *group;
        group->is_used = false;
        if (idle_keys + keys > MAX_IDLE_KEYS)
            g_hash_table_iter_remove(&each);
        else
            idle_keys += keys;
    }
    cache->last = NULL;
}

/* The row begins with first_id, count and keys. */
static bool decode_chunk(Store *store, sqlite3_stmt *row, GArray *packed)
{
    g_autoptr(GBytes) blob = sql_bytes(row, 2);
    int64_t first_id = sql_int(row, 0);
    if (blob_to_keys(blob, g_array_set_size(packed, 0)) && packed->len == sql_int(row, 1) &&
        first_id >= 1 && first_id <= MAX_ROW_ID + 1 - (int64_t)packed->len)
        return true;
    g_array_set_size(packed, 0);
    return sql_damaged(store, "unreadable branches or ranges");
}

static KeyGroup *load_group(Store *store, GroupName name)
{
    KeyGroup *group = g_new(KeyGroup, 1);
    *group = (KeyGroup){name, .keys = index_table_new(sizeof(KnownKey), sizeof(PackedKey))};
    g_autoptr(GArray) packed = g_array_new(FALSE, FALSE, sizeof(PackedKey));
    sqlite3_stmt *row = sql_query(store,
                                  "SELECT first_id, count, keys FROM key_chunk"
                                  " WHERE (from_module, to_module, of_ranges) = (?, ?, ?)",
                                  name.from_module, name.to_module, name.column);
    while (sql_next(store, row) && decode_chunk(store, row, packed)) {
        uint32_t id = sql_int(row, 0);
        for (guint i = 0; i < packed->len; i++)
            g_array_append_vals(group->keys.records,
                                &(KnownKey){g_array_index(packed, PackedKey, i), id + i}, 1);
    }
    group->stored = group->keys.records->len;
    index_table_keep(&group->keys, group->stored);
    return group;
}

static KeyGroup *find_group(KeyCache *cache, GroupName name)
{
    if (cache->last && equal_names(&cache->last->name, &name))
        return cache->last;
    KeyGroup *group = g_hash_table_lookup(cache->groups, &name);
    if (!group)
        g_hash_table_add(cache->groups, group = load_group(cache->store, name));
    group->is_used = true;
    return cache->last = group;
}

static KnownKey *known_key(const KeyGroup *group, uint32_t index)
{
    return &g_array_index(group->keys.records, KnownKey, index);
}

/*
 * Batches list keys in the order in which they were first seen, as groups do. So most are found
 * just after the one before, without waiting for the memory of the hash table.
 */
static uint32_t find_or_add(KeyGroup *group, PackedKey key)
{
    uint32_t index = group->next, end = MIN(index + NEARBY_KEYS, group->keys.records->len);
    while (index < end && memcmp(known_key(group, index), &key, sizeof key) != 0)
        index++;
    if (index == end)
        index = index_table_find(&group->keys, &key, sizeof key);
    if (index == NO_INDEX)
        return index_table_add(&group->keys, &(KnownKey){key, 0});
    group->next = index + 1;
    return index;
}

void keys_ask(KeyCache *cache, TallyColumn column, CatalogKey key, uint32_t *id)
{
    KeyGroup *group = find_group(cache, (GroupName){column, key.from_module, key.to_module});
    uint32_t index = find_or_add(group, key.packed);
    *id = known_key(group, index)->id;
    if (*id == 0)
        g_array_append_vals(cache->pending_ids, &(PendingId){group, index, id}, 1);
}

/*
 * Moves `*last` up to the next gap, and returns how many ids that has. The ids of removed rows are
 * used again, or binaries that come and go would exhaust them.
 */
static int64_t find_gap(Store *store, TallyColumn column, int64_t *last)
{
    sqlite3_stmt *row = sql_query(
        store,
        "SELECT first_id, count FROM key_chunk WHERE of_ranges = ? AND first_id > ? ORDER BY 1",
        column, *last);
    int64_t end = MAX_ROW_ID + 1;
    while (sql_next(store, row)) {
        if (sql_int(row, 0) > *last + 1) {
            end = MIN(sql_int(row, 0), end);
            break;
        }
        *last += CLAMP(sql_int(row, 1), 1, MAX_BLOB_KEYS);
    }
    sqlite3_reset(row);
    return end - *last - 1;
}

void keys_write_chunk(Store *store, TallyColumn column, const CatalogKey *like, int64_t first_id,
                      const GArray *packed)
{
    g_autoptr(GBytes) blob = blob_from_keys(packed);
    sql_run(store, "INSERT INTO key_chunk VALUES (?, ?, ?, ?, ?, ?)", column, first_id, packed->len,
            like->from_module, like->to_module, blob);
}

static void store_group(KeyCache *cache, KeyGroup *group)
{
    Store *store = cache->store;
    CatalogKey like = {group->name.from_module, .to_module = group->name.to_module};
    int64_t *last = &cache->last_id[group->name.column];
    while (group->stored < group->keys.records->len && !store->error) {
        int64_t room = find_gap(store, group->name.column, last), first_id = *last + 1;
        if (room <= 0) {
            sql_fail(store, "%s has its limit of %d branches or ranges; record to a new file",
                     store->path, MAX_ROW_ID);
            return;
        }
        guint count = MIN(MIN(room, MAX_BLOB_KEYS), group->keys.records->len - group->stored);
        g_autoptr(GArray) packed = g_array_new(FALSE, FALSE, sizeof(PackedKey));
        g_array_set_size(packed, count);
        for (guint i = 0; i < count; i++) {
            KnownKey *known = known_key(group, group->stored++);
            known->id = ++*last;
            g_array_index(packed, PackedKey, i) = known->key;
        }
        keys_write_chunk(store, group->name.column, &like, first_id, packed);
    }
}

void keys_settle(KeyCache *cache)
{
    for (guint i = 0; i < cache->pending_ids->len; i++) {
        const PendingId *pending = &g_array_index(cache->pending_ids, PendingId, i);
        store_group(cache, pending->group);
        *pending->id = known_key(pending->group, pending->index)->id;
    }
    g_array_set_size(cache->pending_ids, 0);
}

KeyReader key_reader_new(Store *store, TallyColumn column)
{
    return (KeyReader){store, column, .packed = g_array_new(FALSE, FALSE, sizeof(PackedKey))};
}

void key_reader_clear(KeyReader *reader)
{
    g_array_unref(reader->packed);
}

static bool holds(const KeyReader *reader, int64_t id)
{
    return id >= reader->first_id && id - reader->first_id < reader->packed->len;
}

bool key_reader_get(KeyReader *reader, int64_t id, CatalogKey *key)
{
    Store *store = reader->store;
    if (!holds(reader, id)) {
        sqlite3_stmt *row =
            sql_query(store,
                      "SELECT first_id, count, keys, from_module, to_module FROM key_chunk"
                      " WHERE of_ranges = ? AND first_id <= ? ORDER BY 1 DESC LIMIT 1",
                      reader->column, id);
        if (sql_next(store, row) &&
            (reader->column == OF_TRANSFERS || sql_int(row, 3) == sql_int(row, 4)) &&
            decode_chunk(store, row, reader->packed)) {
            reader->first_id = sql_int(row, 0);
            reader->from_module = sql_int(row, 3);
            reader->to_module = sql_int(row, 4);
        }
        if (!holds(reader, id))
            return sql_damaged(store, "a missing branch or range");
    }
    *key = (CatalogKey){reader->from_module, reader->to_module,
                        g_array_index(reader->packed, PackedKey, id - reader->first_id)};
    return true;
}
