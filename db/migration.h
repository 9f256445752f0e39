/* Private to db/: running the steps of db/schema.c. Each is called in a transaction. */
#pragma once

#include "db/sql.h"

/* On an empty file. */
void migration_create(Store *store);

/* On a file of any earlier format. */
void migration_upgrade(Store *store);

/*
 * The same for a reader, who changes no file. The tables that differ are upgraded in SQLite's
 * temporary schema, where they hide those of the file.
 */
void migration_upgrade_in_memory(Store *store);
