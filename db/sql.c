#include "db/sql.h"

#include <errno.h>

#include "base/error.h"
#include "base/log.h"
#include "db/catalog.h"
#include "db/connection.h"
#include "db/schema.h"

bool sql_fail(Store *store, const char *format, ...)
{
    if (store->error)
        return false;
    va_list arguments;
    va_start(arguments, format);
    store->error = g_error_new_valist(PATHPROF_ERROR, 0, format, arguments);
    va_end(arguments);
    return false;
}

bool sql_damaged(Store *store, const char *what)
{
    return sql_fail(store, "%s is damaged (%s); restore it from a copy, or record to a new file",
                    store->path, what);
}

void sql_note(Store *store, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(store->notes, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static bool is_out_of_space(int code, int number)
{
    /* SQLite calls it FULL only when a plain write meets ENOSPC. */
    return code == SQLITE_FULL || code == SQLITE_IOERR_SHMSIZE ||
           ((code & 0xff) == SQLITE_IOERR && (number == ENOSPC || number == EDQUOT));
}

bool sql_fail_code(Store *store, int code)
{
    const char *path = store->path;
    int number = sqlite3_system_errno(store->db);
    if (is_out_of_space(code, number))
        return sql_fail(store,
                        "cannot write %s: the disk is full; what it held is safe, so free some "
                        "space or choose another file with --db",
                        path);
    switch (code & 0xff) {
    case SQLITE_BUSY:
        return sql_fail(store, "another program keeps %s locked; try again when it has finished",
                        path);
    case SQLITE_READONLY:
        return sql_fail(store,
                        "cannot write %s: it, its folder or its -wal or -shm file is read-only; "
                        "choose another file with --db",
                        path);
    case SQLITE_CANTOPEN:
        return sql_fail(store, "cannot open %s or its -wal or -shm file: %s", path,
                        g_strerror(number));
    case SQLITE_IOERR:
        return sql_fail(store, "cannot read or write %s: %s", path,
                        number ? g_strerror(number) : sqlite3_errstr(code));
    case SQLITE_NOMEM:
        return sql_fail(store, "out of memory while using %s", path);
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_CONSTRAINT:
    case SQLITE_ERROR: /* our statements are right, so the tables are not */
        return sql_damaged(store, sqlite3_errmsg(store->db));
    default:
        return sql_fail(store, "%s: %s", path, sqlite3_errstr(code));
    }
}

static bool succeeded(Store *store, int code)
{
    return code == SQLITE_OK || sql_fail_code(store, code);
}

static sqlite3_stmt *prepare(Store *store, const char *text)
{
    sqlite3_stmt *statement = g_hash_table_lookup(store->statements, text);
    if (statement)
        sqlite3_reset(statement);
    else if (succeeded(store, sqlite3_prepare_v2(store->db, text, -1, &statement, NULL)))
        g_hash_table_insert(store->statements, (void *)text, statement);
    return statement;
}

static int bind_bytes(sqlite3_stmt *statement, int index, GBytes *bytes)
{
    size_t size;
    const void *data = g_bytes_get_data(bytes, &size);
    return sqlite3_bind_blob64(statement, index, data, size, SQLITE_TRANSIENT);
}

static sqlite3_stmt *query(Store *store, const char *text, const char *types, va_list arguments)
{
    sqlite3_stmt *statement = store->error ? NULL : prepare(store, text);
    for (int i = 0; statement && types[i]; i++) {
        int code;
        if (types[i] == 'i')
            code = sqlite3_bind_int64(statement, i + 1, va_arg(arguments, int64_t));
        else if (types[i] == 'f')
            code = sqlite3_bind_double(statement, i + 1, va_arg(arguments, double));
        else if (types[i] == 't')
            code = sqlite3_bind_text(statement, i + 1, va_arg(arguments, const char *), -1,
                                     SQLITE_TRANSIENT);
        else
            code = bind_bytes(statement, i + 1, va_arg(arguments, GBytes *));
        succeeded(store, code);
    }
    return statement;
}

sqlite3_stmt *sql_query(Store *store, const char *text, const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    sqlite3_stmt *statement = query(store, text, types, arguments);
    va_end(arguments);
    return statement;
}

bool sql_next(Store *store, sqlite3_stmt *statement)
{
    if (store->error)
        return false;
    int code = sqlite3_step(statement);
    return code == SQLITE_ROW || (code != SQLITE_DONE && sql_fail_code(store, code));
}

int64_t sql_run(Store *store, const char *text, const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    sqlite3_stmt *statement = query(store, text, types, arguments);
    va_end(arguments);
    int64_t value = 0;
    while (sql_next(store, statement))
        value = sqlite3_column_int64(statement, 0);
    return value;
}

GArray *sql_list(Store *store, sqlite3_stmt *statement)
{
    GArray *values = g_array_new(FALSE, FALSE, sizeof(int64_t));
    while (sql_next(store, statement))
        g_array_append_val(values, (int64_t){sqlite3_column_int64(statement, 0)});
    return values;
}

int64_t sql_insert(Store *store, const char *text, const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    sql_next(store, query(store, text, types, arguments));
    va_end(arguments);
    return store->error ? 0 : sqlite3_last_insert_rowid(store->db);
}

void sql_script(Store *store, const char *text)
{
    if (!store->error)
        succeeded(store, sqlite3_exec(store->db, text, NULL, NULL, NULL));
}

const char *sql_text(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column) ?: "";
}

GBytes *sql_bytes(sqlite3_stmt *row, int column)
{
    const void *data = sqlite3_column_blob(row, column);
    return g_bytes_new_static(data, sqlite3_column_bytes(row, column));
}

bool sql_check(Store *store, GError **error)
{
    if (!store->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&store->error));
    return false;
}

bool sql_finish(Store *store, GError **error)
{
    /* A statement that stopped before its end would keep the transaction's view alive. */
    for (sqlite3_stmt *each = NULL; (each = sqlite3_next_stmt(store->db, each));)
        sqlite3_reset(each);
    sql_script(store, "COMMIT");
    if (!sqlite3_get_autocommit(store->db))
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    if (store->is_writing)
        connection_release(store);
    store->is_writing = false;
    for (guint i = 0; i < store->notes->len && !store->error; i++)
        log_line("%s", (const char *)store->notes->pdata[i]);
    g_ptr_array_set_size(store->notes, 0);
    return sql_check(store, error);
}

bool sql_begin_writing(Store *store)
{
    if (!store->catalog)
        return sql_fail(store, "%s is open only for reading", store->path);
    connection_acquire(store);
    store->is_writing = true;
    sql_script(store, "BEGIN IMMEDIATE");
    return schema_check(store) && !store->error;
}

/*
 * Gives the main file room for the log now. Else a disk that fills could leave the log half copied
 * into it for good, and the main file would not be whole without its log.
 */
static void reserve_space(Store *store)
{
    int page_size = sql_run(store, "PRAGMA page_size", "");
    sqlite3_int64 size = sql_run(store, "PRAGMA page_count", "") * page_size;
    if (store->error)
        return;
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_CHUNK_SIZE, &page_size);
    if (sqlite3_file_control(store->db, "main", SQLITE_FCNTL_SIZE_HINT, &size) != SQLITE_OK)
        sql_fail_code(store, SQLITE_FULL);
}

bool sql_commit(Store *store)
{
    if (!store->is_shared)
        reserve_space(store);
    GError *error = NULL;
    if (sql_finish(store, &error))
        return true;
    store->error = error;
    if (store->catalog)
        catalog_forget_rows(store->catalog);
    return false;
}
