/*
 * Private to db/: the partial paths of a segment, which threshold sampling keeps within a bound.
 *
 * Each path of weight w draws a number u in (0, 1] from a hash of its steps and its batch, and gets
 * the priority w / u. For a threshold t, keep the paths whose priority is at least t. A path is
 * then kept with probability min(1, w / t), so if each survivor is read with the weight max(w, t),
 * every sum over paths keeps its expected value. Heavy paths are all kept, with their own weights.
 *
 * Priorities are rounded down to levels, two for each doubling, and a row of path_chunk holds paths
 * of one level from one batch. A segment's floor is the lowest level at which it and all higher
 * levels fit in MAX_KEPT_STEPS, and the floor's priority is the threshold. The invariants are that
 * the floor only rises, and that every path ever offered at or above it is stored. Therefore:
 *
 * - What is kept does not depend on the order of the batches.
 * - Raising the floor deletes whole rows, and no row is ever rewritten.
 * - Any set of segments is bounded in the same way, by one common floor, as queries and
 *   roll-ups do.
 *
 * The segment also stores the exact sum of weight times steps that was offered. A reader scales the
 * survivors by one factor, so that they add up to that sum exactly and not only on average.
 */
#pragma once

#include <math.h>

#include "db/sql.h"

enum {
    MAX_KEPT_STEPS = 6000000,
    LEVELS_PER_DOUBLING = 2,
    /* Nothing is below the first, which is the floor until something is dropped. */
    LOWEST_LEVEL = -1024,
    HIGHEST_LEVEL = 1023,
};

static inline double level_threshold(int64_t level)
{
    return level <= LOWEST_LEVEL ? 0 : exp2((double)level / LEVELS_PER_DOUBLING);
}

/* `ids` has the row id of each of the batch's transfers. `salt` tells the batch from others. */
void path_chunks_add(Store *store, int64_t segment, const Batch *batch, const uint32_t *ids,
                     uint64_t salt);

/* Writes a row. `steps` holds transfer ids. */
void path_chunk_write(Store *store, int64_t segment, int64_t level, GBytes *heads,
                      const GArray *steps);

/* Brings the segment's `kept_steps` up to date. */
void path_chunks_count_kept(Store *store, int64_t segment);

/* The lowest floor at which all these segments together fit the bound of one. */
int64_t path_chunks_common_floor(Store *store, const int64_t *segments, size_t count);

/* Decodes a row that begins with heads, steps and step_count. `steps` gets transfer ids. */
bool path_chunk_decode(Store *store, sqlite3_stmt *row, GArray *heads, GArray *steps);
