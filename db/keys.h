/*
 * Private to db/: the ids of transfers and ranges, by which totals and paths refer to them.
 *
 * A large program brings tens of thousands of new ones in a flush, and a row for each would cost
 * more than sampling them did. So a row of key_chunk holds the keys of consecutive ids that have
 * the same two modules, and is never rewritten. A writer finds ids in memory, where it has read the
 * chunks of the modules that it meets.
 */
#pragma once

#include "db/totals.h"

/* A transfer or a range, with the rows of its modules. A range has 0 for its kind and length. */
typedef struct {
    int64_t from_module, to_module;
    PackedKey packed;
} CatalogKey;

typedef struct KeyCache KeyCache;

KeyCache *key_cache_new(Store *store);
void key_cache_free(KeyCache *cache);
/* When rows may have been removed or added behind its back. */
void key_cache_forget(KeyCache *cache);
/* If it is large, forgets the modules that were not asked for since the last call. */
void key_cache_trim(KeyCache *cache);

/* Sets `*id`: at once if the key is known, and else in keys_settle(). */
void keys_ask(KeyCache *cache, TallyColumn column, CatalogKey key, uint32_t *id);
/* Gives ids to the new keys, and stores them. After an error, ids may be 0. */
void keys_settle(KeyCache *cache);

/* Stores keys that have the modules of `like`, and the ids from `first_id` on. */
void keys_write_chunk(Store *store, TallyColumn column, const CatalogKey *like, int64_t first_id,
                      const GArray *packed);

/* Reads keys by their ids, which is quick if those rise. The store may be open for reading. */
typedef struct {
    Store *store;
    TallyColumn column;
    int64_t first_id, from_module, to_module; /* of the last chunk */
    GArray *packed;
} KeyReader;

KeyReader key_reader_new(Store *store, TallyColumn column);
void key_reader_clear(KeyReader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KeyReader, key_reader_clear)

bool key_reader_get(KeyReader *reader, int64_t id, CatalogKey *key);
