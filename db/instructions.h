/*
 * Private to db/: the table of InstructionTally. An instruction has a row for each stride that some
 * batch found for it, so that rows add up in any order.
 */
#pragma once

#include "base/instruction.h"
#include "db/sql.h"

/* The columns that instruction_from_row() reads. */
#define INSTRUCTION_COLUMNS                                                                        \
    "module, address, kind, size, stride, runs, fresh, strided, spread_bits, held, missed, time"

/* Its address is that in the module of column 0. */
InstructionTally instruction_from_row(Store *store, sqlite3_stmt *row);

void instructions_add(Store *store, int64_t segment, int64_t module, const InstructionTally *tally);

/* Adds those of one segment to another. */
void instructions_add_segment(Store *store, int64_t sum, int64_t segment);

/* If the segment has very many, keeps those that took most time and ran most. */
void instructions_trim(Store *store, int64_t segment);
