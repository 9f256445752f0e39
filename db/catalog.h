/*
 * Private to db/: what all segments share, which is modules, transfers, ranges and locations.
 * The catalog finds or makes their rows, and remembers the ids from one batch to the next.
 */
#pragma once

#include "db/sql.h"
#include "db/totals.h"

Catalog *catalog_new(Store *store);
void catalog_free(Catalog *catalog);

/* In a write transaction: names the modules that the addresses below refer to, if any do. */
void catalog_begin(Catalog *catalog, const GPtrArray *modules, int64_t start_ns);

/* After a rollback or a sweep, when remembered rows may be gone. */
void catalog_forget_rows(Catalog *catalog);

/* These return 0 after an error. */
int64_t catalog_name(Catalog *catalog, const char *text);
int64_t catalog_module(Catalog *catalog, CodeAddress address);
uint32_t catalog_transfer(Catalog *catalog, const Transfer *transfer);
uint32_t catalog_range(Catalog *catalog, const RangeTally *range);

enum {
    KIND_RANGE = -1,
};

/* A transfer or a range, with the rows of its modules. */
typedef struct {
    int64_t from_module, from, to_module, to;
    int32_t kind, length;
} CatalogKey;

uint32_t catalog_find(Catalog *catalog, const CatalogKey *key);

/* The reverse, with every field checked. The store may be open for reading. */
bool catalog_read_key(Store *store, TallyColumn column, int64_t id, CatalogKey *key);

/* How much a location says, and a hash of it, by which merges choose between equals. */
typedef struct {
    int64_t detail, digest;
} LocationRank;

/* Writes a location of the module in that row, whatever was known of its address. */
void catalog_put_location(Catalog *catalog, int64_t module, const Location *location,
                          LocationRank rank);

/* Replaces what is known of the address only if this says more. */
void catalog_add_location(Catalog *catalog, const Location *location);

/* Appends the frames of its address in that module. The store may be open for reading. */
void catalog_read_frames(Store *store, int64_t module, Location *location);
