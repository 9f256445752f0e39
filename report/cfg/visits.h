/* The blocks and arcs that a path runs through, function by function. */
#pragma once

#include "report/cfg/code_map.h"

/* Where the index is in a short array of uint32_t; its length if it is not there. */
static inline guint indices_find(const GArray *indices, uint32_t index)
{
    guint at = 0;
    while (at < indices->len && g_array_index(indices, uint32_t, at) != index)
        at++;
    return at;
}

static inline bool indices_hold(const GArray *indices, uint32_t index)
{
    return indices_find(indices, index) < indices->len;
}

/* What a path does in one function, however often it enters it. */
typedef struct {
    uint32_t function;
    GArray *blocks, *arcs; /* uint32_t, each once, in the order in which they first ran */
} FunctionVisit;

/* `steps` is what path_expand() returns. The result holds FunctionVisit, in their order. */
GArray *path_visits(const CodeMap *map, const GArray *steps, bool is_loop, bool steps_over_calls);
