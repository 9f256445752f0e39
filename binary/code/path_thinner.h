/*
 * Bounds the partial paths of a growing batch. Whenever they pass the limit, each is kept with a
 * chance of one half, and so is each later sample. So all paths have the same chance, whenever they
 * came. At the end the kept ones are scaled to weigh what all did.
 */
#pragma once

#include "base/batch.h"

typedef struct {
    size_t limit; /* in steps; 0 keeps every path */
    unsigned halvings;
} PathThinner;

/* Draws whether the paths of the next sample are to be added. */
bool path_thinner_admits(const PathThinner *thinner);

/* The batch's steps are in use up to `step_count`. Returns how many are in use afterwards. */
size_t path_thinner_bound(PathThinner *thinner, Batch *batch, size_t step_count);

/* Gives the kept paths the weight of the batch's transfers, and is then ready for another batch. */
void path_thinner_finish(PathThinner *thinner, Batch *batch);
