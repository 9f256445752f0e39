/*
 * Bounds the partial paths of a growing batch. Whenever they pass the limit, each is kept with a
 * chance of one half, and so is each later path. So all paths have the same chance, whenever they
 * came. At the end the kept ones are scaled to weigh what all did.
 */
#pragma once

#include "base/batch.h"

typedef struct {
    size_t limit; /* in steps; 0 keeps every path */
    unsigned halvings;
    double mass; /* the weight of every step that was offered */
} PathThinner;

/*
 * The paths from `first_path` on are new, and the batch's steps are in use up to `step_count`.
 * Returns how many are in use afterwards.
 */
size_t path_thinner_offer(PathThinner *thinner, Batch *batch, guint first_path, size_t step_count);

/* Gives the kept paths the weight of the others, and is then ready for another batch. */
void path_thinner_finish(PathThinner *thinner, Batch *batch);
