/*
 * The loops that matter, from samples and the source text: those around much of the samples, and
 * those around calls that lead there. A long call is seldom sampled, so calls are sought by name.
 */
#pragma once

#include "base/loop.h"

typedef struct {
    const char *file; /* interned */
    uint32_t line;
    double share; /* of the samples; with 0 it only tells of a file in which to seek calls */
} LineShare;

/* The SourcePlace of each, without a column. Files that cannot be read give none. */
GArray *hot_loops_find(const GArray *shares);
