/* Private to db/: the SQLite connection of a store, and when a writer may use it. */
#pragma once

#include "db/sql.h"

enum {
    LOCK_WAIT_MS = 60000,
};

/* Each replaces the store's connection. Nothing is written until the file is known to be ours. */
void connect_for_reading(Store *store);
void connect_for_writing(Store *store);

void disconnect(Store *store);

/*
 * A writer commits and checkpoints only between these. On a shared database it also reads only
 * between them, and the first call ends every earlier statement. They nest, and are called in pairs
 * even after an error.
 */
void connection_acquire(Store *store);
void connection_release(Store *store);
