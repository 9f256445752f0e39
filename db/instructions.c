#include "db/instructions.h"

enum {
    KEPT_ROWS = 4096,
    MOST_ROWS = 2 * KEPT_ROWS,
};

#define ADD_ON_CONFLICT                                                                            \
    " ON CONFLICT DO UPDATE SET runs = runs + excluded.runs, fresh = fresh + excluded.fresh,"      \
    " strided = strided + excluded.strided, spread_bits = spread_bits + excluded.spread_bits,"     \
    " held = held + excluded.held, missed = missed + excluded.missed, time = time + excluded.time"

InstructionTally instruction_from_row(Store *store, sqlite3_stmt *row)
{
    InstructionTally tally = {code_vaddr(sql_int(row, 1)),
                              sql_int(row, 2),
                              sql_int(row, 3),
                              (int16_t)sql_int(row, 4),
                              sql_int(row, 5),
                              sql_int(row, 6),
                              sql_int(row, 7),
                              sql_int(row, 8),
                              sql_int(row, 9),
                              sql_int(row, 10),
                              sqlite3_column_double(row, 11)};
    if (tally.kind < INSTRUCTION_BRANCH && tally.size <= MAX_LOAD_BYTES &&
        ABS(tally.stride) <= MAX_STRIDE && tally.runs <= INT64_MAX && tally.time >= 0)
        return tally;
    sql_damaged(store, "an impossible tally of an instruction");
    return (InstructionTally){0};
}

void instructions_add(Store *store, int64_t segment, int64_t module, const InstructionTally *tally)
{
    sql_run(
        store,
        "INSERT INTO instruction VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)" ADD_ON_CONFLICT,
        segment, module, code_vaddr(tally->address), tally->kind, tally->size, tally->stride,
        tally->runs, tally->fresh, tally->strided, tally->spread_bits, tally->held, tally->missed,
        tally->time);
}

void instructions_add_segment(Store *store, int64_t sum, int64_t segment)
{
    sql_run(store,
            "INSERT INTO instruction SELECT ?, " INSTRUCTION_COLUMNS
            " FROM instruction WHERE segment = ?" ADD_ON_CONFLICT,
            sum, segment);
}

void instructions_trim(Store *store, int64_t segment)
{
    if (sql_run(store, "SELECT count(*) FROM instruction WHERE segment = ?", segment) <= MOST_ROWS)
        return;
    /* Half are kept for their time and half for their runs, since a move takes no time. */
    sql_run(
        store,
        "DELETE FROM instruction WHERE segment = ?1 AND (module, address, kind, size, stride) IN"
        " (SELECT module, address, kind, size, stride FROM (SELECT *,"
        "   row_number() OVER (ORDER BY time DESC, runs DESC, address) AS by_time,"
        "   row_number() OVER (ORDER BY runs DESC, address) AS by_runs"
        "  FROM instruction WHERE segment = ?1) WHERE kind != ?3 AND min(by_time, by_runs) > ?2)",
        segment, KEPT_ROWS / 2, INSTRUCTION_ANY);
}
