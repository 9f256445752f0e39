/*
 * Private to db/: copying rows between databases, which number their modules and transfers
 * differently. Both are in a transaction, and an error is left in the store that is at fault.
 */
#pragma once

#include "db/clocks.h"
#include "db/snapshot.h"
#include "db/sql.h"

typedef struct Copier Copier;

Copier *copier_new(Store *out, Store *in);
void copier_free(Copier *copier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Copier, copier_free)

/* From its row in the input, and returns its row in the output. */
int64_t copier_copy_segment(Copier *copier, int64_t segment, const SegmentSummary *summary);

/* Brings over what the input knows better of every module that the output has. Call it last. */
void copier_copy_locations(Copier *copier);

/* For the copy of an input row that has its stamp in this column and the next. */
ClockStamp copier_stamp(const Copier *copier, sqlite3_stmt *row, int column);
