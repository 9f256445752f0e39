/*
 * Private to db/: the tables, the upgrades between formats, and the two numbers in SQLite's header
 * that say whose file it is and which format it has. docs/database.md describes each table.
 */
#pragma once

#include "db/sql.h"

enum {
    SCHEMA_VERSION = 4,
};

/* Records an error unless these numbers are those of a database that this program can use. */
bool schema_accept(Store *store, int64_t application_id, int64_t version);

/* The rest are called in a transaction. This one is the same, for the numbers that it sees. */
bool schema_check(Store *store);

/* Whether the file is usable and of an earlier format. */
bool schema_is_old(Store *store);

/* Upgrades a file of any earlier format, or makes the tables in an empty one. */
void schema_upgrade(Store *store);

/*
 * The same for a reader, who changes no file. The tables that differ are upgraded in SQLite's
 * temporary schema, where they hide those of the file.
 */
void schema_upgrade_in_memory(Store *store);
