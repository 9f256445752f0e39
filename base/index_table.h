/*
 * An array of records, and a hash table that finds the index of one by its key. A key is the first
 * words of its record. It serves the look-ups that are made for each sampled branch, for which a
 * GHashTable is too slow and too large.
 *
 * The table is at most half full, and is probed linearly. A slot is 0, or has the index plus 1 in
 * the bits of `mask` and the key's hash in the others. So a probe seldom reads a wrong record.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "base/hash.h"

#define NO_INDEX UINT32_MAX

typedef struct {
    GArray *records;
    size_t record_size, key_size;
    uint32_t *slots;
    uint32_t mask;
} IndexTable;

/* `key_size` is a multiple of 8. */
IndexTable index_table_new(size_t record_size, size_t key_size);
void index_table_clear(IndexTable *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(IndexTable, index_table_clear)

/* Copies a record whose key is new, and returns its index. */
uint32_t index_table_add(IndexTable *table, const void *record);

/* Keeps the first `count` records, which the caller may have moved. */
void index_table_keep(IndexTable *table, uint32_t count);

static inline uint32_t index_table_hash(const void *key, size_t key_size)
{
    uint64_t hash = 0;
#pragma GCC unroll 4
    for (size_t at = 0; at < key_size; at += sizeof hash) {
        uint64_t word;
        memcpy(&word, (const char *)key + at, sizeof word);
        hash = (hash ^ word) * HASH_MULTIPLIER;
    }
    return (hash ^ hash >> 32) * HASH_MULTIPLIER >> 32;
}

/*
 * A look-up in a cold table waits for memory twice. A caller who knows its keys ahead hides that,
 * by calling these two in turn, each some keys earlier than the next.
 */
static inline void index_table_prefetch_slot(const IndexTable *table, uint32_t hash)
{
    __builtin_prefetch(&table->slots[hash & table->mask]);
}

static inline void index_table_prefetch_record(const IndexTable *table, uint32_t hash)
{
    uint32_t number = table->slots[hash & table->mask] & table->mask;
    uintptr_t end = (uintptr_t)table->records->data + number * table->record_size;
    __builtin_prefetch((void *)(end - table->record_size));
    __builtin_prefetch((void *)(end - 1));
}

/* Or NO_INDEX. The caller repeats the key's size, so that the compiler knows it. */
static inline uint32_t index_table_find_hashed(const IndexTable *table, const void *key,
                                               size_t key_size, uint32_t hash)
{
    uint32_t mask = table->mask;
    for (uint32_t at = hash, slot; (slot = table->slots[at & mask]); at++) {
        uint32_t index = (slot & mask) - 1;
        if ((slot ^ hash) <= mask &&
            memcmp(table->records->data + index * table->record_size, key, key_size) == 0)
            return index;
    }
    return NO_INDEX;
}

static inline uint32_t index_table_find(const IndexTable *table, const void *key, size_t key_size)
{
    return index_table_find_hashed(table, key, key_size, index_table_hash(key, key_size));
}
