/*
 * Private to db/: what all segments share, which is modules, transfers, ranges and locations.
 * The catalog finds or stores them, and remembers what it found from one batch to the next.
 */
#pragma once

#include "db/keys.h"

Catalog *catalog_new(Store *store);
void catalog_free(Catalog *catalog);

/* In a write transaction: names the modules that the addresses below refer to, if any do. */
void catalog_begin(Catalog *catalog, const GPtrArray *modules, int64_t start_ns);

/* After a rollback or a sweep, when remembered rows may be gone. */
void catalog_forget_rows(Catalog *catalog);

/* These return 0 after an error. */
int64_t catalog_name(Catalog *catalog, const char *text);
int64_t catalog_module(Catalog *catalog, CodeAddress address);

KeyCache *catalog_keys(Catalog *catalog);
/* As keys_ask(). */
void catalog_ask_transfer(Catalog *catalog, const Transfer *transfer, uint32_t *id);
void catalog_ask_range(Catalog *catalog, const RangeTally *range, uint32_t *id);

/* Stores locations of the module in that row, whatever was known of their addresses. */
void catalog_put_locations(Catalog *catalog, int64_t module, const GPtrArray *locations);

/* Stores those that say more than is known of their addresses. */
void catalog_add_locations(Catalog *catalog, const GPtrArray *locations);
