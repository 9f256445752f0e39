/* Finding where the lines of one function went in another version of its source. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint32_t line, column;
} LineColumn;

/*
 * Takes the positions that each version is known to have, and sorts them. Returns a map from lines
 * of `after` to lines of `before`, which keeps their order and leaves out those that have no match.
 */
GHashTable *lines_align(GArray *before, GArray *after);
