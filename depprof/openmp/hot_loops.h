/*
 * Chooses the loops that `deps --hot` watches, from samples and the source text: those around many
 * samples, and those around calls that lead to them. A call instruction itself is seldom sampled,
 * so each line that names a hot function counts as hot too, until no more functions become hot.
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
