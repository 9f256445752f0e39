/*
 * Reads loop runs. A dependence that vanished in silence could make a loop look parallel. So every
 * join is an outer one, in which a missing row shows as NULL and is reported as damage.
 */
#include "db/loop_rows.h"
#include "db/snapshot_private.h"

/* Reads a row's columns from left to right. */
typedef struct {
    Store *store;
    sqlite3_stmt *row;
    int column;
} Cursor;

static bool next_row(Cursor *cursor)
{
    cursor->column = 0;
    return sql_next(cursor->store, cursor->row);
}

static uint64_t next_number(Cursor *cursor, uint64_t most)
{
    bool is_integer = sqlite3_column_type(cursor->row, cursor->column) == SQLITE_INTEGER;
    uint64_t number = sql_int(cursor->row, cursor->column++);
    if (is_integer && number <= most)
        return number;
    sql_damaged(cursor->store, "an impossible number in the loops");
    return 0;
}

static uint64_t next_count(Cursor *cursor)
{
    return next_number(cursor, INT64_MAX);
}

static const char *next_text(Cursor *cursor)
{
    if (sqlite3_column_type(cursor->row, cursor->column) == SQLITE_NULL)
        sql_damaged(cursor->store, "a loop without its names");
    return g_intern_string(sql_text(cursor->row, cursor->column++));
}

static SourcePlace next_place(Cursor *cursor)
{
    SourcePlace place = {.file = next_text(cursor)};
    place.line = next_number(cursor, UINT32_MAX);
    place.column = next_number(cursor, UINT32_MAX);
    return place;
}

static LoopId next_id(Cursor *cursor)
{
    LoopId id = {.place = next_place(cursor)};
    id.hash = next_text(cursor);
    return id;
}

GArray *loop_runs_list(Store *store)
{
    GArray *runs = g_array_new(FALSE, FALSE, sizeof(LoopRun));
    Cursor at = {store,
                 sql_query(store,
                           "SELECT uuid, host, tracker, slice, slices, start_ns, end_ns, processes,"
                           " work, checks, count(*) OVER (PARTITION BY uuid, slices)"
                           " FROM loop_run ORDER BY start_ns, uuid, slice"),
                 0};
    while (next_row(&at)) {
        LoopRun run = {.id = next_text(&at)};
        run.host = next_text(&at);
        run.tracker = next_text(&at);
        run.slice = next_number(&at, UINT32_MAX);
        run.slices = next_number(&at, UINT32_MAX);
        run.start_ns = (int64_t)next_count(&at);
        run.end_ns = (int64_t)next_count(&at);
        run.processes = next_count(&at);
        run.work = next_count(&at);
        run.checks = next_count(&at);
        run.slices_present = next_number(&at, run.slices);
        if (run.slice >= run.slices)
            sql_damaged(store, "an impossible slice");
        g_array_append_val(runs, run);
    }
    return runs;
}

static Cursor select_rows(Store *store, int64_t run, const char *text)
{
    return (Cursor){store, sql_query(store, text, run), 0};
}

/* Steps to the next row, whose first column is a loop of the run. NULL at the end. */
static Loop *next_loop(GHashTable *by_row, Cursor *at)
{
    if (!next_row(at))
        return NULL;
    Loop *loop = g_hash_table_lookup(by_row, GSIZE_TO_POINTER(next_count(at)));
    if (!loop)
        sql_damaged(at->store, "evidence of a loop that did not run");
    return loop;
}

static void read_loops(Store *store, int64_t run, GHashTable *by_row, GPtrArray *loops)
{
    Cursor at = select_rows(
        store, run,
        "SELECT t.loop, path, line, col, hash, (SELECT text FROM name WHERE id = t.function),"
        " (SELECT text FROM name WHERE id = t.culprit), hazards, obstacles, calls, runs,"
        " entries, iterations, min_trips, max_trips, unwatched, work, run_work"
        " FROM loop_tally AS t LEFT JOIN loop ON loop.id = t.loop"
        " LEFT JOIN source ON source.id = loop.source WHERE run = ?");
    while (next_row(&at)) {
        size_t row = next_count(&at);
        Loop *loop = loop_new(next_id(&at));
        g_ptr_array_add(loops, loop);
        g_hash_table_insert(by_row, GSIZE_TO_POINTER(row), loop);
        loop->function = next_text(&at);
        loop->culprit = next_text(&at);
        loop->hazards = next_number(&at, UINT32_MAX);
        loop->obstacles = next_number(&at, UINT32_MAX);
        loop->calls = next_number(&at, 1);
        uint64_t *counts[] = {&loop->runs,      &loop->entries,   &loop->iterations,
                              &loop->min_trips, &loop->max_trips, &loop->unwatched,
                              &loop->work,      &loop->run_work};
        for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
            *counts[i] = next_count(&at);
    }
}

static void read_parents(Store *store, int64_t run, GHashTable *by_row)
{
    Cursor at = select_rows(store, run,
                            "SELECT p.loop, path, line, col, hash FROM loop_parent AS p"
                            " LEFT JOIN loop ON loop.id = parent"
                            " LEFT JOIN source ON source.id = loop.source WHERE run = ?");
    for (Loop *loop; (loop = next_loop(by_row, &at));) {
        LoopId parent = next_id(&at);
        g_array_append_val(loop->parents, parent);
    }
}

static void read_variables(Store *store, int64_t run, GHashTable *by_row)
{
    Cursor at = select_rows(store, run,
                            "SELECT loop, (SELECT text FROM name WHERE id = v.name),"
                            " (SELECT text FROM name WHERE id = v.operand), uses, operators"
                            " FROM loop_variable AS v WHERE run = ?");
    for (Loop *loop; (loop = next_loop(by_row, &at));) {
        LoopVariable variable = {.name = next_text(&at)};
        variable.operand = next_text(&at);
        variable.uses = next_number(&at, UINT32_MAX);
        variable.operators = next_number(&at, UINT32_MAX);
        g_array_append_val(loop->variables, variable);
    }
}

static void read_dependences(Store *store, int64_t run, GHashTable *by_row)
{
    Cursor at = select_rows(
        store, run,
        "SELECT loop, kind, carried, (SELECT text FROM name WHERE id = d.variable),"
        " (SELECT text FROM name WHERE id = d.from_file), from_line, from_col,"
        " (SELECT text FROM name WHERE id = d.to_file), to_line, to_col, count, distance"
        " FROM dependence_tally AS t LEFT JOIN dependence AS d ON d.id = t.dependence"
        " WHERE run = ?");
    for (Loop *loop; (loop = next_loop(by_row, &at));) {
        Dependence dependence = {.kind = next_number(&at, DEPENDENCE_OUTPUT)};
        dependence.carried = next_number(&at, 1);
        dependence.variable = next_text(&at);
        dependence.source = next_place(&at);
        dependence.sink = next_place(&at);
        dependence.count = next_count(&at);
        dependence.distance = next_count(&at);
        g_array_append_val(loop->dependences, dependence);
    }
}

static GArray *read_versions(Cursor at)
{
    GArray *versions = g_array_new(FALSE, FALSE, sizeof(SourceVersion));
    while (next_row(&at)) {
        SourceVersion version = {.path = next_text(&at)};
        version.hash = next_text(&at);
        g_array_append_val(versions, version);
    }
    return versions;
}

RunEvidence loop_run_read(Store *store, const LoopRun *run)
{
    g_autoptr(GHashTable) by_row = g_hash_table_new(NULL, NULL);
    int64_t row =
        sql_run(store, "SELECT id FROM loop_run WHERE uuid = ? AND slice = ?", run->id, run->slice);
    GPtrArray *loops = loops_new();
    read_loops(store, row, by_row, loops);
    read_parents(store, row, by_row);
    read_variables(store, row, by_row);
    read_dependences(store, row, by_row);
    loops_normalize(loops);
    return (RunEvidence){loops,
                         read_versions(select_rows(store, row,
                                                   "SELECT path, hash FROM run_source AS r"
                                                   " LEFT JOIN source ON source.id = r.source"
                                                   " WHERE run = ? ORDER BY path, hash"))};
}

GArray *snapshot_loop_runs(Snapshot *snapshot, GError **error)
{
    g_autoptr(GArray) runs = loop_runs_list(snapshot->store);
    return sql_check(snapshot->store, error) ? g_steal_pointer(&runs) : NULL;
}

bool snapshot_run_evidence(Snapshot *snapshot, const LoopRun *run, RunEvidence *evidence,
                           GError **error)
{
    *evidence = loop_run_read(snapshot->store, run);
    return sql_check(snapshot->store, error);
}

GArray *snapshot_source_versions(Snapshot *snapshot, GError **error)
{
    Store *store = snapshot->store;
    sqlite3_stmt *rows = sql_query(
        store,
        "SELECT path, hash FROM loop_run JOIN run_source AS r ON r.run = loop_run.id"
        " JOIN source ON source.id = r.source"
        " WHERE uuid IN (SELECT uuid FROM loop_run GROUP BY uuid HAVING count(*) = max(slices))"
        " GROUP BY source.id ORDER BY max(order_ns), path, hash");
    g_autoptr(GArray) versions = read_versions((Cursor){store, rows, 0});
    return sql_check(store, error) ? g_steal_pointer(&versions) : NULL;
}
