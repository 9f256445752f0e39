#include "db/migration.h"

#include "db/schema.h"

/* An index goes into the schema of its table. */
static void run_steps(Store *store, int64_t from, int64_t to, bool is_temporary)
{
    for (int64_t format = from + 1; format <= to; format++)
        for (const char *const *script = schema_step(format)->scripts; *script; script++) {
            g_autoptr(GString) text = g_string_new(*script);
            if (is_temporary)
                g_string_replace(text, "CREATE TABLE", "CREATE TEMP TABLE", 0);
            sql_script(store, text->str);
        }
}

static void run_formatted(Store *store, char *script)
{
    sql_script(store, script);
    sqlite3_free(script);
}

void migration_create(Store *store)
{
    run_formatted(store, sqlite3_mprintf("PRAGMA application_id = %d", APPLICATION_ID));
    migration_upgrade(store);
}

void migration_upgrade(Store *store)
{
    run_steps(store, schema_version(store), SCHEMA_VERSION, false);
    run_formatted(store, sqlite3_mprintf("PRAGMA user_version = %d", SCHEMA_VERSION));
}

static bool changes_after(int64_t format, const char *table)
{
    while (++format <= SCHEMA_VERSION)
        if (g_strv_contains(schema_step(format)->changed_tables, table))
            return true;
    return false;
}

/* The tables are made by our own steps, so that no SQL of the file's is run. */
void migration_upgrade_in_memory(Store *store)
{
    int64_t format = schema_version(store);
    run_steps(store, 0, format, true);
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(g_free);
    sqlite3_stmt *row =
        sql_query(store, "SELECT name FROM temp.sqlite_schema WHERE type = 'table'", "");
    while (sql_next(store, row))
        g_ptr_array_add(tables, g_strdup(sql_text(row, 0)));
    for (guint i = 0; i < tables->len; i++) {
        const char *name = tables->pdata[i];
        run_formatted(store, changes_after(format, name)
                                 ? sqlite3_mprintf("DELETE FROM temp.%s;"
                                                   "INSERT INTO temp.%s SELECT * FROM main.%s",
                                                   name, name, name)
                                 : sqlite3_mprintf("DROP TABLE temp.%s", name));
    }
    run_steps(store, format, SCHEMA_VERSION, true);
}
