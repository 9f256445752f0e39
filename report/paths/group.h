/*
 * Every position in a run starts a path, so one hot loop fills a ranking with its own rotations,
 * and one long hot path with its overlapping windows. A group shows them once.
 */
#pragma once

#include <stdbool.h>

#include "estimator/hot_path.h"

enum {
    MAX_OVERLAPPING_PATHS = 64,
};

typedef struct {
    /*
     * Indices of transfers. The members of a loop are windows on these, repeated without end.
     * Otherwise the members are exactly the windows on these.
     */
    GArray *edges;
    bool is_loop;
    uint32_t members;
    double count;
    double error; /* members rest on the same samples, so their errors add up in full */
} PathGroup;

/* Puts each HotPath, hottest first, in one PathGroup. Returns the groups, hottest first. */
GArray *group_paths(const GArray *paths, uint32_t length);
