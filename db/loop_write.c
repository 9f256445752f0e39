/* Writes and removes loop runs. The runs share the rows of sources, loops and dependences. */
#include "db/catalog.h"
#include "db/connection.h"
#include "db/loop_rows.h"

static int64_t stored(uint64_t count)
{
    return (int64_t)MIN(count, (uint64_t)INT64_MAX);
}

static int64_t source_row(Store *store, const char *path, const char *hash)
{
    return sql_run(store, "SELECT id FROM source WHERE path = ? AND hash = ?", path, hash)
               ?: sql_insert(store, "INSERT INTO source VALUES (NULL, ?, ?)", path, hash);
}

static int64_t loop_row(Store *store, const LoopId *id)
{
    int64_t source = source_row(store, id->place.file, id->hash);
    int64_t line = id->place.line, column = id->place.column;
    return sql_run(store, "SELECT id FROM loop WHERE (source, line, col) = (?, ?, ?)", source, line,
                   column)
               ?: sql_insert(store, "INSERT INTO loop VALUES (NULL, ?, ?, ?)", source, line,
                             column);
}

static int64_t dependence_row(Store *store, int64_t loop, const Dependence *dependence)
{
    Catalog *names = store->catalog;
    const SourcePlace *from = &dependence->source, *to = &dependence->sink;
    int64_t variable = catalog_name(names, dependence->variable);
    int64_t from_file = catalog_name(names, from->file), to_file = catalog_name(names, to->file);
    return sql_run(store,
                   "INSERT INTO dependence VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                   " ON CONFLICT DO UPDATE SET kind = kind RETURNING id",
                   loop, dependence->kind, dependence->carried, variable, from_file, from->line,
                   from->column, to_file, to->line, to->column);
}

static void note_source(Store *store, int64_t run, const char *path, const char *hash)
{
    sql_run(store, "INSERT OR IGNORE INTO run_source VALUES (?, ?)", run,
            source_row(store, path, hash));
}

static void write_loop(Store *store, int64_t run, const Loop *loop)
{
    Catalog *names = store->catalog;
    int64_t row = loop_row(store, &loop->id);
    note_source(store, run, loop->id.place.file, loop->id.hash);
    int64_t function = catalog_name(names, loop->function);
    int64_t culprit = catalog_name(names, loop->culprit);
    sql_run(store, "INSERT INTO loop_tally VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            run, row, function, culprit, loop->hazards, loop->obstacles, loop->calls,
            stored(loop->runs), stored(loop->entries), stored(loop->iterations),
            stored(loop->min_trips), stored(loop->max_trips), stored(loop->unwatched),
            stored(loop->work), stored(loop->run_work));
    for (guint i = 0; i < loop->parents->len; i++)
        sql_run(store, "INSERT INTO loop_parent VALUES (?, ?, ?)", run, row,
                loop_row(store, &g_array_index(loop->parents, LoopId, i)));
    for (guint i = 0; i < loop->variables->len; i++) {
        const LoopVariable *variable = &g_array_index(loop->variables, LoopVariable, i);
        int64_t name = catalog_name(names, variable->name);
        sql_run(store, "INSERT INTO loop_variable VALUES (?, ?, ?, ?, ?, ?)", run, row, name,
                catalog_name(names, variable->operand), variable->uses, variable->operators);
    }
    for (guint i = 0; i < loop->dependences->len; i++) {
        const Dependence *dependence = &g_array_index(loop->dependences, Dependence, i);
        sql_run(store, "INSERT INTO dependence_tally VALUES (?, ?, ?, ?)", run,
                dependence_row(store, row, dependence), stored(dependence->count),
                stored(dependence->distance));
    }
}

void loop_run_write(Store *store, const LoopRun *run, ClockStamp stamp, const RunEvidence *evidence)
{
    catalog_begin(store->catalog, NULL, 0);
    int64_t row =
        sql_insert(store, "INSERT INTO loop_run VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                   run->id, run->slice, run->slices, run->host, run->tracker, run->start_ns,
                   run->end_ns, stored(run->processes), stored(run->work), stored(run->checks),
                   stamp.elapsed_ns, stamp.order_ns);
    for (guint i = 0; i < evidence->sources->len; i++) {
        const SourceVersion *source = &g_array_index(evidence->sources, SourceVersion, i);
        note_source(store, row, source->path, source->hash);
    }
    for (guint i = 0; i < evidence->loops->len && !store->error; i++)
        write_loop(store, row, evidence->loops->pdata[i]);
}

void loop_run_remove(Store *store, int64_t row)
{
    static const char *const statements[] = {
        "DELETE FROM dependence_tally WHERE run = ?", "DELETE FROM loop_variable WHERE run = ?",
        "DELETE FROM loop_parent WHERE run = ?",      "DELETE FROM loop_tally WHERE run = ?",
        "DELETE FROM run_source WHERE run = ?",       "DELETE FROM loop_run WHERE id = ?",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(statements); i++)
        sql_run(store, statements[i], row);
}

bool loop_run_make_room(Store *store, const LoopRun *run)
{
    int64_t other =
        sql_run(store, "SELECT id FROM loop_run WHERE uuid = ? AND slice = ?", run->id, run->slice);
    if (!other)
        return true;
    if (!sql_run(store, "SELECT (?, ?, ?) < (start_ns, end_ns, host) FROM loop_run WHERE id = ?",
                 run->start_ns, run->end_ns, run->host, other))
        return false;
    loop_run_remove(store, other);
    return true;
}

bool store_add_loop_run(Store *store, const LoopRun *run, const RunEvidence *evidence, bool *is_new,
                        GError **error)
{
    *is_new = transaction_begin(store) && loop_run_make_room(store, run);
    Clocks now = clocks_advance(store);
    if (*is_new)
        loop_run_write(store, run, clock_stamp_new(&now, run->end_ns), evidence);
    transaction_commit(store);
    return sql_check(store, error);
}
