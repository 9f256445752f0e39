/*
 * Private to db/: exact runs, which are all the transfers that a thread made, in order. Each is
 * stored in pieces, in the table run_piece. Arrays of steps hold transfer ids, as uint32_t.
 */
#pragma once

#include "db/sql.h"

/* Appends the batch's steps to their threads' runs. `ids` has the row of each of its transfers. */
void exact_runs_add(Store *store, int64_t segment, const Batch *batch, const uint32_t *ids);

/* It does not update the segment's count of steps. */
void exact_runs_write_piece(Store *store, int64_t segment, int64_t thread, const GArray *steps);

typedef void (*ExactPieceVisitor)(int64_t thread, GArray *steps, void *context);

/* One thread after another, each in order. The file is damaged unless they have that many steps. */
void exact_runs_read(Store *store, int64_t segment, uint64_t step_count, ExactPieceVisitor visit,
                     void *context);
