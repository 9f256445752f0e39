/*
 * Private to db/: the SQLite connection of a store, and its transactions.
 *
 * A local database is in WAL mode. Readers take no lock of ours, and each sees one committed state.
 * Writers hold the lock of db/write_lock.h for each transaction and each checkpoint.
 *
 * A database that several hosts may reach (db/shared_file.h) has a rollback journal. A writer takes
 * the lock and then connects afresh, because what it had cached may be stale. A reader works on a
 * private copy, and so never holds up a writer.
 *
 * Nothing is written, even beside the file, until its header shows that the file is ours.
 */
#pragma once

#include "db/sql.h"

enum {
    LOCK_WAIT_MS = 60000,
};

void connection_open(Store *store, StoreMode mode);
void connection_close(Store *store);

/*
 * A writer commits and checkpoints only between these. On a shared database it also reads only
 * between them, and the first call ends every earlier statement. They nest, and are called in pairs
 * even after an error.
 */
void connection_acquire(Store *store);
void connection_release(Store *store);

/* Begins a write transaction, if the file is still of our format. Commit it even if this fails. */
bool transaction_begin(Store *store);

/* Commits it or, after an error, rolls it back. The error stays for sql_check(). */
bool transaction_commit(Store *store);

/* The same for any transaction, and without reserving space for the main file to grow into. */
bool transaction_end(Store *store);
