/*
 * Private to db/: the Store, and the statements on its connection.
 *
 * The files of this folder form layers, and each calls only those before it:
 *
 *   blob, sql                        encodings, and statements
 *   totals, keys, locations          the tables of blobs that a batch adds to
 *   pack_rows, schema, shared_file, write_lock
 *                                    the format, and files that several hosts or writers use
 *   catalog, clocks, lineage, owners, path_chunks, exact_runs, instructions
 *                                    one group of tables each
 *   connection                       connecting, upgrading and transactions
 *   store, add, drafts, snapshot, loop_read, loop_write, copier, merge, sweep, roll_up,
 *   loop_retention, maintain         the operations of the public headers
 *
 * Errors are sticky. The first one is kept and makes every later statement do nothing, so a series
 * of statements is written straight through and checked once, with sql_check().
 */
#pragma once

#include <sqlite3.h>

#include "db/store.h"

#define CHOOSE_ANOTHER "choose another file with --db"

typedef struct Catalog Catalog;

struct Store {
    char *path;     /* as the user gave it */
    char *file;     /* absolute, and without links */
    char *log_file; /* its write-ahead log */
    sqlite3 *db;
    GHashTable *statements; /* by the address of their text */
    GError *error;
    unsigned snapshots; /* that are open; they share one transaction */
    Catalog *catalog;   /* NULL unless it is open for writing */
    bool is_writing;    /* since transaction_begin() */
    GPtrArray *notes;   /* of sql_note() */

    int wait_ms;    /* for another writer */
    bool is_shared; /* see db/shared_file.h */
    bool lacks_posix_locks;
    unsigned acquisitions; /* how deeply connection_acquire() is nested */
    bool holds_lock;       /* of db/write_lock.h */
    gint64 nameless_since; /* since when the lock file has named no holder, or 0 */
    int log_fd;            /* on which that lock is held, or -1 */
};

/*
 * Prepares `text`, which must be a literal, and binds the other arguments to it by their C types:
 * an integer, a real, a string (NULL is SQL's NULL) or GBytes. An unsigned integer above INT64_MAX
 * is stored as the negative one with the same bits. The statement stays the store's.
 */
#define sql_query(store, text, ...)                                                                \
    sql_bind(store, text, (const SqlValue[]){__VA_OPT__(SQL_VALUES(__VA_ARGS__)){0}})

/* Runs a statement to its end, and returns the first column of its last row, or 0. */
#define sql_run(store, ...) sql_last(store, sql_query(store, __VA_ARGS__))

/* Runs an INSERT, and returns the id of its row, or 0. */
#define sql_insert(store, ...) sql_inserted_row(store, sql_query(store, __VA_ARGS__))

/* Steps to the next row; false at the end and after an error. */
bool sql_next(Store *store, sqlite3_stmt *statement);

/* The first column of each row, as int64_t. The caller frees it. */
GArray *sql_list(Store *store, sqlite3_stmt *statement);

void sql_script(Store *store, const char *text);

static inline int64_t sql_int(sqlite3_stmt *row, int column)
{
    return sqlite3_column_int64(row, column);
}

/* Never NULL. */
const char *sql_text(sqlite3_stmt *row, int column);
/* Borrows the row's bytes. */
GBytes *sql_bytes(sqlite3_stmt *row, int column);

/* Each records an error, unless there is one, and returns false. */
#define sql_fail(store, ...) sql_fail_advising(store, NULL, __VA_ARGS__)
/* The remedy is one that names --db, so that a command without that option can leave it out. */
bool sql_fail_advising(Store *store, const char *remedy, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
bool sql_fail_code(Store *store, int code);
bool sql_damaged(Store *store, const char *what);

/* A line for the log, which is printed if the transaction commits. */
#define sql_note(store, ...) g_ptr_array_add((store)->notes, g_strdup_printf(__VA_ARGS__))

/* Hands over the error, if there is one, and returns whether there was none. */
bool sql_check(Store *store, GError **error);

/* The rest serves the macros above. */

typedef struct {
    int type; /* one of SQLite's, or 0 at the end of a list */
    union {
        int64_t integer;
        double real;
        const char *text;
        GBytes *bytes;
    };
} SqlValue;

SqlValue sql_integer_value(int64_t integer);
SqlValue sql_real_value(double real);
SqlValue sql_text_value(const char *text);
SqlValue sql_blob_value(GBytes *bytes);
sqlite3_stmt *sql_bind(Store *store, const char *text, const SqlValue *values);
int64_t sql_last(Store *store, sqlite3_stmt *statement);
int64_t sql_inserted_row(Store *store, sqlite3_stmt *statement);

/* clang-format off */
#define SQL_VALUE(x) _Generic((x), char *: sql_text_value, const char *: sql_text_value, \
    float: sql_real_value, double: sql_real_value, \
    GBytes *: sql_blob_value, default: sql_integer_value)(x),
/* clang-format on */

/*
 * SQL_VALUE of each argument. A macro cannot call itself, so SQL_EACH leaves a call that takes one
 * more scan to expand, and the two SQL_RESCAN give enough scans for 20 arguments.
 */
#define SQL_VALUES(...)                                                                            \
    SQL_RESCAN_4(SQL_RESCAN_4(SQL_RESCAN_4(SQL_RESCAN_4(SQL_EACH(__VA_ARGS__)))))
#define SQL_RESCAN_4(...) SQL_RESCAN(SQL_RESCAN(SQL_RESCAN(SQL_RESCAN(__VA_ARGS__))))
#define SQL_RESCAN(...) __VA_ARGS__
#define SQL_EACH(x, ...) SQL_VALUE(x) __VA_OPT__(SQL_EACH_AGAIN SQL_PARENTHESES(__VA_ARGS__))
#define SQL_PARENTHESES ()
#define SQL_EACH_AGAIN() SQL_EACH
