/*
 * Private to db/: the connection, and statements on it.
 *
 * Errors are sticky. The first one is kept and makes every later statement do nothing, so a run
 * of statements is written straight through and checked once, with sql_check().
 */
#pragma once

#include <sqlite3.h>

#include "db/store.h"

typedef struct Catalog Catalog;

struct Store {
    char *path; /* as the user gave it */
    char *file; /* absolute, and without links */
    sqlite3 *db;
    GHashTable *statements; /* by the address of their text */
    GError *error;
    unsigned snapshots; /* that are open; they share one transaction */
    Catalog *catalog;   /* NULL unless it is open for writing */
    bool is_writing;    /* since sql_begin_writing() */
    GPtrArray *notes;   /* of sql_note() */

    int wait_ms;    /* for another writer */
    bool is_shared; /* see db/shared_file.h */
    bool lacks_posix_locks;
    unsigned acquisitions; /* see db/connection.h */
    bool holds_lock;       /* of db/write_lock.h */
    gint64 nameless_since; /* since when its file has named no holder, or 0 */
    int log_fd;            /* on which that lock is held, or -1 */
};

/*
 * Binds the arguments to `text`, which must be a literal. Each has a letter in `types`: i for
 * int64_t, f for double, t for text and b for GBytes. The statement stays the store's.
 */
sqlite3_stmt *sql_query(Store *store, const char *text, const char *types, ...);

/* Steps to the next row; false at the end and after an error. */
bool sql_next(Store *store, sqlite3_stmt *statement);

/* Runs a statement to its end, and returns the first column of its last row, or 0. */
int64_t sql_run(Store *store, const char *text, const char *types, ...);

/* The first column of each row, as int64_t. The caller frees it. */
GArray *sql_list(Store *store, sqlite3_stmt *statement);

/* Runs an INSERT, and returns the id of its row, or 0. */
int64_t sql_insert(Store *store, const char *text, const char *types, ...);

void sql_script(Store *store, const char *text);

/* Never NULL. */
const char *sql_text(sqlite3_stmt *row, int column);
/* Borrows the row's bytes. */
GBytes *sql_bytes(sqlite3_stmt *row, int column);

/* Each records an error, unless there is one, and returns false. */
bool sql_fail(Store *store, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool sql_fail_code(Store *store, int code);
bool sql_damaged(Store *store, const char *what);

/* A line for the log, which is printed if the transaction commits. */
void sql_note(Store *store, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Hands over the error, if there is one, and returns whether there was none. */
bool sql_check(Store *store, GError **error);

/* Commits the transaction, or after an error rolls it back; then as sql_check(). */
bool sql_finish(Store *store, GError **error);

/* Begins a write transaction on a file that is still of our format. */
bool sql_begin_writing(Store *store);

/* Ends one as sql_finish() does, but keeps the error for a later sql_check(). */
bool sql_commit(Store *store);
