/*
 * Private to db/: the source positions of a module's addresses. As with keys (db/keys.h), a row of
 * location_chunk holds all that one transaction added. Where several have an address, the last
 * holds.
 */
#pragma once

#include "base/index_table.h"
#include "db/blob.h"
#include "db/sql.h"

LocationList location_list_new(void);
void location_list_clear(LocationList *list);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LocationList, location_list_clear)

/* Appends a location whose frames are the last `frame_count`. Stores the list if it is full. */
void location_list_add(LocationList *list, Store *store, int64_t module, StoredLocation location);
/* Stores what it holds, and empties it. */
void location_list_store(LocationList *list, Store *store, int64_t module);

/* The module's chunks, the oldest first, for location_list_next(). */
sqlite3_stmt *locations_select(Store *store, int64_t module);
/* Replaces the list by the next chunk. False at the end, and after an error. */
bool location_list_next(LocationList *list, Store *store, sqlite3_stmt *chunks);

/* All the locations of one module. The store may be open for reading. */
typedef struct {
    Store *store;
    IndexTable locations; /* StoredLocation */
    GArray *frames;       /* StoredFrame */
    GHashTable *names;    /* by row id, as far as they were asked for */
} LocationTable;

LocationTable *location_table_read(Store *store, int64_t module);
void location_table_free(LocationTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LocationTable, location_table_free)

static inline const StoredLocation *location_table_at(const LocationTable *table, uint32_t index)
{
    return &g_array_index(table->locations.records, StoredLocation, index);
}

static inline const StoredFrame *
location_table_frame(const LocationTable *table, const StoredLocation *location, uint32_t depth)
{
    return &g_array_index(table->frames, StoredFrame, location->first_frame + depth);
}

/* Or NULL. */
const StoredLocation *location_table_find(const LocationTable *table, uint64_t vaddr);
/* Never NULL. It stays the table's. */
GRefString *location_table_name(LocationTable *table, uint32_t id);
/* It has no frames if the address is not known. */
Location *location_table_get(LocationTable *table, CodeAddress address);

/* Above 0 if the first says more. Between equals, their contents decide. */
int location_table_compare(LocationTable *table, const StoredLocation *location,
                           LocationTable *other_table, const StoredLocation *other);
