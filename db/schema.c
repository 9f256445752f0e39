#include "db/schema.h"

#include "db/pack_rows.h"

enum {
    APPLICATION_ID = 0x50505246, /* "PPRF" */
};

static const char tables[] =
    "CREATE TABLE module (\n"
    "  id INTEGER PRIMARY KEY, build_id TEXT NOT NULL, code_hash TEXT NOT NULL,\n"
    "  path TEXT NOT NULL, first_ns INTEGER NOT NULL, last_ns INTEGER NOT NULL,\n"
    "  UNIQUE (build_id, code_hash));\n"

    "CREATE TABLE transfer (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  from_module INTEGER NOT NULL REFERENCES module, from_address INTEGER NOT NULL,\n"
    "  to_module INTEGER NOT NULL REFERENCES module, to_address INTEGER NOT NULL,\n"
    "  kind INTEGER NOT NULL, length INTEGER NOT NULL,\n"
    "  UNIQUE (from_module, from_address, to_module, to_address, kind, length));\n"

    "CREATE TABLE code_range (\n"
    "  id INTEGER PRIMARY KEY, module INTEGER NOT NULL REFERENCES module,\n"
    "  first_address INTEGER NOT NULL, last_address INTEGER NOT NULL,\n"
    "  UNIQUE (module, first_address, last_address));\n"

    "CREATE TABLE name (id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE);\n"

    "CREATE TABLE location (\n"
    "  module INTEGER NOT NULL REFERENCES module, address INTEGER NOT NULL,\n"
    "  function_start INTEGER NOT NULL, detail INTEGER NOT NULL, digest INTEGER NOT NULL,\n"
    "  PRIMARY KEY (module, address)) WITHOUT ROWID;\n"

    "CREATE TABLE frame (\n"
    "  module INTEGER NOT NULL, address INTEGER NOT NULL, depth INTEGER NOT NULL,\n"
    "  function INTEGER NOT NULL REFERENCES name, file INTEGER NOT NULL REFERENCES name,\n"
    "  line INTEGER NOT NULL, col INTEGER NOT NULL,\n"
    "  PRIMARY KEY (module, address, depth),\n"
    "  FOREIGN KEY (module, address) REFERENCES location) WITHOUT ROWID;\n"

    "CREATE TABLE segment (\n"
    "  id INTEGER PRIMARY KEY, uuid TEXT NOT NULL UNIQUE, host TEXT NOT NULL,\n"
    "  source TEXT NOT NULL, weighting TEXT NOT NULL,\n"
    "  start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL,\n"
    "  revision INTEGER NOT NULL DEFAULT 0, recordings INTEGER NOT NULL DEFAULT 1,\n"
    "  path_steps INTEGER NOT NULL DEFAULT 0, path_mass REAL NOT NULL DEFAULT 0,\n"
    "  path_floor INTEGER NOT NULL, kept_steps INTEGER NOT NULL DEFAULT 0,\n"
    "  run_steps INTEGER NOT NULL DEFAULT 0);\n"
    "CREATE INDEX segment_by_end ON segment (end_ns);\n"

    "CREATE TABLE rolled_up (\n"
    "  segment INTEGER NOT NULL REFERENCES segment, uuid TEXT NOT NULL,\n"
    "  revision INTEGER NOT NULL, PRIMARY KEY (segment, uuid)) WITHOUT ROWID;\n"
    "CREATE INDEX rolled_up_by_uuid ON rolled_up (uuid);\n"

    "CREATE TABLE overlap (\n"
    "  segment INTEGER NOT NULL REFERENCES segment, other INTEGER NOT NULL REFERENCES segment,\n"
    "  PRIMARY KEY (segment, other)) WITHOUT ROWID;\n"

    "CREATE TABLE counter (\n"
    "  segment INTEGER NOT NULL REFERENCES segment, name TEXT NOT NULL, value INTEGER NOT NULL,\n"
    "  PRIMARY KEY (segment, name)) WITHOUT ROWID;\n"

    "CREATE TABLE tally (\n"
    "  segment INTEGER PRIMARY KEY REFERENCES segment,\n"
    "  transfers BLOB NOT NULL, ranges BLOB NOT NULL);\n"

    "CREATE TABLE mispredict (\n"
    "  segment INTEGER NOT NULL REFERENCES segment,\n"
    "  transfer INTEGER NOT NULL REFERENCES transfer, count INTEGER NOT NULL,\n"
    "  PRIMARY KEY (segment, transfer)) WITHOUT ROWID;\n"

    "CREATE TABLE ending (\n"
    "  segment INTEGER NOT NULL REFERENCES segment, module INTEGER NOT NULL REFERENCES module,\n"
    "  address INTEGER NOT NULL, reason TEXT NOT NULL, instruction TEXT NOT NULL,\n"
    "  count INTEGER NOT NULL, PRIMARY KEY (segment, module, address, reason)) WITHOUT ROWID;\n"

    "CREATE TABLE path_chunk (\n"
    "  id INTEGER PRIMARY KEY, segment INTEGER NOT NULL REFERENCES segment,\n"
    "  level INTEGER NOT NULL, step_count INTEGER NOT NULL,\n"
    "  heads BLOB NOT NULL, steps BLOB NOT NULL);\n"
    "CREATE INDEX path_chunk_by_level ON path_chunk (segment, level, step_count);\n"

    "CREATE TABLE run_piece (\n"
    "  id INTEGER PRIMARY KEY, segment INTEGER NOT NULL REFERENCES segment,\n"
    "  thread INTEGER NOT NULL, steps BLOB NOT NULL);\n"
    "CREATE INDEX run_piece_by_thread ON run_piece (segment, thread);\n";

static const char loop_tables[] =
    "CREATE TABLE source (\n"
    "  id INTEGER PRIMARY KEY, path TEXT NOT NULL, hash TEXT NOT NULL, UNIQUE (path, hash));\n"

    "CREATE TABLE loop (\n"
    "  id INTEGER PRIMARY KEY, source INTEGER NOT NULL REFERENCES source,\n"
    "  line INTEGER NOT NULL, col INTEGER NOT NULL, UNIQUE (source, line, col));\n"

    "CREATE TABLE dependence (\n"
    "  id INTEGER PRIMARY KEY, loop INTEGER NOT NULL REFERENCES loop,\n"
    "  kind INTEGER NOT NULL, carried INTEGER NOT NULL, variable INTEGER NOT NULL REFERENCES "
    "name,\n"
    "  from_file INTEGER NOT NULL REFERENCES name,\n"
    "  from_line INTEGER NOT NULL, from_col INTEGER NOT NULL,\n"
    "  to_file INTEGER NOT NULL REFERENCES name,\n"
    "  to_line INTEGER NOT NULL, to_col INTEGER NOT NULL,\n"
    "  UNIQUE (loop, kind, carried, variable, from_file, from_line, from_col,\n"
    "    to_file, to_line, to_col));\n"

    "CREATE TABLE loop_run (\n"
    "  id INTEGER PRIMARY KEY, uuid TEXT NOT NULL,\n"
    "  slice INTEGER NOT NULL, slices INTEGER NOT NULL, host TEXT NOT NULL, tracker TEXT NOT "
    "NULL,\n"
    "  start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL,\n"
    "  processes INTEGER NOT NULL, work INTEGER NOT NULL, checks INTEGER NOT NULL,\n"
    "  UNIQUE (uuid, slice));\n"

    "CREATE TABLE run_source (\n"
    "  run INTEGER NOT NULL REFERENCES loop_run, source INTEGER NOT NULL REFERENCES source,\n"
    "  PRIMARY KEY (run, source)) WITHOUT ROWID;\n"

    "CREATE TABLE loop_tally (\n"
    "  run INTEGER NOT NULL REFERENCES loop_run, loop INTEGER NOT NULL REFERENCES loop,\n"
    "  function INTEGER NOT NULL REFERENCES name, culprit INTEGER NOT NULL REFERENCES name,\n"
    "  hazards INTEGER NOT NULL, obstacles INTEGER NOT NULL, calls INTEGER NOT NULL,\n"
    "  runs INTEGER NOT NULL, entries INTEGER NOT NULL, iterations INTEGER NOT NULL,\n"
    "  min_trips INTEGER NOT NULL, max_trips INTEGER NOT NULL, unwatched INTEGER NOT NULL,\n"
    "  work INTEGER NOT NULL, run_work INTEGER NOT NULL, PRIMARY KEY (run, loop)) WITHOUT ROWID;\n"

    "CREATE TABLE loop_parent (\n"
    "  run INTEGER NOT NULL REFERENCES loop_run, loop INTEGER NOT NULL REFERENCES loop,\n"
    "  parent INTEGER NOT NULL REFERENCES loop, PRIMARY KEY (run, loop, parent)) WITHOUT ROWID;\n"

    "CREATE TABLE loop_variable (\n"
    "  run INTEGER NOT NULL REFERENCES loop_run, loop INTEGER NOT NULL REFERENCES loop,\n"
    "  name INTEGER NOT NULL REFERENCES name, operand INTEGER NOT NULL REFERENCES name,\n"
    "  uses INTEGER NOT NULL, operators INTEGER NOT NULL,\n"
    "  PRIMARY KEY (run, loop, name)) WITHOUT ROWID;\n"

    "CREATE TABLE dependence_tally (\n"
    "  run INTEGER NOT NULL REFERENCES loop_run,\n"
    "  dependence INTEGER NOT NULL REFERENCES dependence,\n"
    "  count INTEGER NOT NULL, distance INTEGER NOT NULL,\n"
    "  PRIMARY KEY (run, dependence)) WITHOUT ROWID;\n";

/* Nothing proves the age of what format 1 holds, so it is counted from the upgrade. */
static const char clocks[] =
    "ALTER TABLE segment ADD COLUMN elapsed_ns INTEGER NOT NULL DEFAULT 0;\n"
    "ALTER TABLE segment ADD COLUMN order_ns INTEGER NOT NULL DEFAULT 0;\n"
    "UPDATE segment SET order_ns = end_ns;\n"
    "CREATE INDEX segment_by_order ON segment (order_ns);\n"

    "ALTER TABLE loop_run ADD COLUMN elapsed_ns INTEGER NOT NULL DEFAULT 0;\n"
    "ALTER TABLE loop_run ADD COLUMN order_ns INTEGER NOT NULL DEFAULT 0;\n"
    "UPDATE loop_run SET order_ns = end_ns;\n"

    "CREATE TABLE clock (\n"
    "  boot TEXT NOT NULL, host TEXT NOT NULL, uptime_ns INTEGER NOT NULL,\n"
    "  wall_ns INTEGER NOT NULL, elapsed_ns INTEGER NOT NULL, lead_ns INTEGER NOT NULL);\n"
    "INSERT INTO clock SELECT '', '', 0, ifnull(max(end_ns), 0), 0, 0\n"
    "  FROM (SELECT end_ns FROM segment UNION ALL SELECT end_ns FROM loop_run);\n"

    "CREATE TABLE file (\n"
    "  path TEXT PRIMARY KEY, modified_ns INTEGER NOT NULL, elapsed_ns INTEGER NOT NULL,\n"
    "  listing INTEGER NOT NULL) WITHOUT ROWID;\n";

/* See db/owners.h. Nothing tells who owned the modules of format 1. */
static const char owners[] =
    "CREATE TABLE owner (\n"
    "  module INTEGER NOT NULL, machine TEXT NOT NULL, user INTEGER NOT NULL,\n"
    "  PRIMARY KEY (module, machine, user)) WITHOUT ROWID;\n"
    "INSERT INTO owner SELECT id, '', 0 FROM module;\n";

/* See db/keys.h, db/locations.h and db/totals.h. */
static const char chunks[] =
    "CREATE TABLE key_chunk (\n"
    "  of_ranges INTEGER NOT NULL, first_id INTEGER NOT NULL, count INTEGER NOT NULL,\n"
    "  from_module INTEGER NOT NULL REFERENCES module,\n"
    "  to_module INTEGER NOT NULL REFERENCES module,\n"
    "  keys BLOB NOT NULL, UNIQUE (of_ranges, first_id));\n"
    "CREATE INDEX key_chunk_by_modules ON key_chunk (from_module, to_module, of_ranges);\n"

    "CREATE TABLE location_chunk (\n"
    "  id INTEGER PRIMARY KEY, module INTEGER NOT NULL REFERENCES module,\n"
    "  locations BLOB NOT NULL);\n"
    "CREATE INDEX location_chunk_by_module ON location_chunk (module);\n"

    "CREATE TABLE tally_addition (\n"
    "  id INTEGER PRIMARY KEY, segment INTEGER NOT NULL REFERENCES segment,\n"
    "  room INTEGER NOT NULL, transfers BLOB NOT NULL, ranges BLOB NOT NULL);\n"
    "CREATE INDEX tally_addition_by_segment ON tally_addition (segment);\n";

/* The table mispredict is made anew only because it referred to one that goes. */
static const char unpacked_rows_go[] =
    "ALTER TABLE mispredict RENAME TO old_mispredict;\n"
    "CREATE TABLE mispredict (\n"
    "  segment INTEGER NOT NULL REFERENCES segment,\n"
    "  transfer INTEGER NOT NULL, count INTEGER NOT NULL,\n"
    "  PRIMARY KEY (segment, transfer)) WITHOUT ROWID;\n"
    "INSERT INTO mispredict SELECT * FROM old_mispredict;\n"
    "DROP TABLE old_mispredict;\n"
    "DROP TABLE frame; DROP TABLE location; DROP TABLE code_range; DROP TABLE transfer;\n";

/* See db/instructions.h. */
static const char instructions[] =
    "CREATE TABLE instruction (\n"
    "  segment INTEGER NOT NULL REFERENCES segment, module INTEGER NOT NULL REFERENCES module,\n"
    "  address INTEGER NOT NULL, kind INTEGER NOT NULL, size INTEGER NOT NULL,\n"
    "  stride INTEGER NOT NULL, runs INTEGER NOT NULL, fresh INTEGER NOT NULL,\n"
    "  strided INTEGER NOT NULL, spread_bits INTEGER NOT NULL, held INTEGER NOT NULL,\n"
    "  missed INTEGER NOT NULL, time REAL NOT NULL,\n"
    "  PRIMARY KEY (segment, module, address, kind, size, stride)) WITHOUT ROWID;\n";

/* What turns the format before into this one. Both lists end with NULL. */
typedef struct {
    const char *const *scripts;
    const char *const *changed_tables; /* of earlier formats, which the scripts write or alter */
    void (*convert)(Store *store);     /* NULL, or what SQL cannot do, after the scripts */
    const char *drops;                 /* NULL, or a last script, which a reader leaves out */
} SchemaStep;

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/*
 * A released step never changes. To add a format, raise SCHEMA_VERSION, add its step, and add a
 * sample to tests/data. A step names no schema, because a reader runs it on temporary tables.
 */
static const SchemaStep steps[] = {
    {LIST(tables, loop_tables), LIST(NULL), NULL, NULL},
    {LIST(clocks, owners), LIST("segment", "loop_run"), NULL, NULL},
    {LIST(chunks), LIST(NULL), pack_rows, unpacked_rows_go},
    {LIST(instructions), LIST(NULL), NULL, NULL},
};
G_STATIC_ASSERT(G_N_ELEMENTS(steps) == SCHEMA_VERSION);

static int64_t schema_version(Store *store)
{
    int64_t version = sql_run(store, "PRAGMA user_version");
    return CLAMP(version, 0, INT32_MAX);
}

bool schema_accept(Store *store, int64_t application_id, int64_t version)
{
    if (application_id != APPLICATION_ID)
        return sql_fail_advising(store, CHOOSE_ANOTHER,
                                 "%s is another program's SQLite database, not a pathprof database",
                                 store->path);
    if (version > SCHEMA_VERSION)
        return sql_fail(store,
                        "%s was written by a newer pathprof (format %" G_GINT64_FORMAT
                        ", and this one knows %d); upgrade pathprof",
                        store->path, version, SCHEMA_VERSION);
    return version >= 1 || sql_damaged(store, "no format version");
}

bool schema_check(Store *store)
{
    int64_t application_id = sql_run(store, "PRAGMA application_id");
    return schema_accept(store, application_id, schema_version(store));
}

bool schema_is_old(Store *store)
{
    return schema_check(store) && schema_version(store) < SCHEMA_VERSION && !store->error;
}

/* From one format to another. An index needs no TEMP, because it follows its table. */
static void run_steps(Store *store, int64_t from, int64_t to, bool is_temporary)
{
    for (int64_t step = from; step < to; step++) {
        for (const char *const *script = steps[step].scripts; *script; script++) {
            g_autoptr(GString) text = g_string_new(*script);
            if (is_temporary)
                g_string_replace(text, "CREATE TABLE", "CREATE TEMP TABLE", 0);
            sql_script(store, text->str);
        }
        if (steps[step].convert)
            steps[step].convert(store);
        if (steps[step].drops && !is_temporary)
            sql_script(store, steps[step].drops);
    }
}

static void run_formatted(Store *store, char *script)
{
    sql_script(store, script);
    sqlite3_free(script);
}

void schema_upgrade(Store *store)
{
    run_steps(store, schema_version(store), SCHEMA_VERSION, false);
    run_formatted(store, sqlite3_mprintf("PRAGMA application_id = %d; PRAGMA user_version = %d",
                                         APPLICATION_ID, SCHEMA_VERSION));
}

static bool changes_after(int64_t format, const char *table)
{
    for (int64_t step = format; step < SCHEMA_VERSION; step++)
        if (g_strv_contains(steps[step].changed_tables, table))
            return true;
    return false;
}

/* The tables are made by our own steps, so that no SQL of the file's is run. */
void schema_upgrade_in_memory(Store *store)
{
    int64_t format = schema_version(store);
    run_steps(store, 0, format, true);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    sqlite3_stmt *row =
        sql_query(store, "SELECT name FROM temp.sqlite_schema WHERE type = 'table'");
    while (sql_next(store, row))
        g_ptr_array_add(names, g_strdup(sql_text(row, 0)));
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        run_formatted(store, changes_after(format, name)
                                 ? sqlite3_mprintf("DELETE FROM temp.%s;"
                                                   "INSERT INTO temp.%s SELECT * FROM main.%s",
                                                   name, name, name)
                                 : sqlite3_mprintf("DROP TABLE temp.%s", name));
    }
    run_steps(store, format, SCHEMA_VERSION, true);
}
