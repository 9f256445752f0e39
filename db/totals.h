/*
 * Private to db/: a segment's totals, and sums of them. Arrays hold IdTally.
 *
 * Large totals are not rewritten for each batch. Its tallies become a row of tally_addition, and
 * those are folded into the row of tally once they hold twice as many.
 */
#pragma once

#include "db/blob.h"
#include "db/sql.h"

typedef enum {
    OF_TRANSFERS,
    OF_RANGES,
    TALLY_COLUMNS,
} TallyColumn;

/* By rising id, and empty after an error. The caller frees it. */
GArray *totals_read(Store *store, int64_t segment, TallyColumn column);

/* A sum of both columns. Adding to it takes no longer when it holds much. */
typedef struct {
    GArray *tallies[TALLY_COLUMNS];   /* in the order of arrival */
    GArray *positions[TALLY_COLUMNS]; /* uint32_t by id: the index in `tallies` plus 1, or 0 */
} TallySum;

TallySum tally_sum_new(void);
void tally_sum_clear(TallySum *sum);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TallySum, tally_sum_clear)

void tally_sum_add(TallySum *sum, TallyColumn column, IdTally each);
void tally_sum_add_all(TallySum *sum, TallyColumn column, const GArray *tallies);
/* How many ids the column would hold with these. */
size_t tally_sum_size_with(const TallySum *sum, TallyColumn column, const GArray *tallies);

/* Empties the column, and returns what it held by rising id. The caller frees it. */
GArray *tally_sum_take(TallySum *sum, TallyColumn column);
/* Empties the sum, and makes what it held the totals of a segment that has none. */
void tally_sum_write(TallySum *sum, Store *store, int64_t segment);
/* Empties the sum, and adds what it held to the segment's totals. */
void tally_sum_append(TallySum *sum, Store *store, int64_t segment);
