#include "db/sql.h"

#include <errno.h>

#include "base/error.h"

bool sql_fail_advising(Store *store, const char *remedy, const char *format, ...)
{
    if (store->error)
        return false;
    va_list arguments;
    va_start(arguments, format);
    store->error = g_error_new_valist(PATHPROF_ERROR, ERROR_OTHER, format, arguments);
    va_end(arguments);
    return remedy && error_add_remedy(&store->error, "%s", remedy);
}

bool sql_damaged(Store *store, const char *what)
{
    return sql_fail(store, "%s is damaged (%s); restore it from a copy, or record to a new file",
                    store->path, what);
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
        return sql_fail_advising(store,
                                 "what it held is safe, so free some space or " CHOOSE_ANOTHER,
                                 "cannot write %s: the disk is full", path);
    switch (code & 0xff) {
    case SQLITE_BUSY:
        return sql_fail(store, "another program keeps %s locked; try again when it has finished",
                        path);
    case SQLITE_READONLY:
        return sql_fail_advising(
            store, CHOOSE_ANOTHER,
            "cannot write %s: it, its folder or its -wal or -shm file is read-only", path);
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

SqlValue sql_integer_value(int64_t integer)
{
    return (SqlValue){SQLITE_INTEGER, .integer = integer};
}

SqlValue sql_real_value(double real)
{
    return (SqlValue){SQLITE_FLOAT, .real = real};
}

SqlValue sql_text_value(const char *text)
{
    return (SqlValue){SQLITE_TEXT, .text = text};
}

SqlValue sql_blob_value(GBytes *bytes)
{
    return (SqlValue){SQLITE_BLOB, .bytes = bytes};
}

static int bind_value(sqlite3_stmt *statement, int index, const SqlValue *value)
{
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, index, value->integer);
    case SQLITE_FLOAT:
        return sqlite3_bind_double(statement, index, value->real);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, index, value->text, -1, SQLITE_TRANSIENT);
    default:
        return sqlite3_bind_blob64(statement, index, g_bytes_get_data(value->bytes, NULL),
                                   g_bytes_get_size(value->bytes), SQLITE_TRANSIENT);
    }
}

sqlite3_stmt *sql_bind(Store *store, const char *text, const SqlValue *values)
{
    sqlite3_stmt *statement = store->error ? NULL : prepare(store, text);
    int count = 0;
    for (; statement && values[count].type; count++)
        succeeded(store, bind_value(statement, count + 1, &values[count]));
    g_assert(!statement || count == sqlite3_bind_parameter_count(statement));
    return statement;
}

bool sql_next(Store *store, sqlite3_stmt *statement)
{
    if (store->error)
        return false;
    int code = sqlite3_step(statement);
    return code == SQLITE_ROW || (code != SQLITE_DONE && sql_fail_code(store, code));
}

int64_t sql_last(Store *store, sqlite3_stmt *statement)
{
    int64_t value = 0;
    while (sql_next(store, statement))
        value = sql_int(statement, 0);
    return value;
}

GArray *sql_list(Store *store, sqlite3_stmt *statement)
{
    GArray *values = g_array_new(FALSE, FALSE, sizeof(int64_t));
    while (sql_next(store, statement))
        g_array_append_val(values, (int64_t){sql_int(statement, 0)});
    return values;
}

int64_t sql_inserted_row(Store *store, sqlite3_stmt *statement)
{
    sql_next(store, statement);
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
