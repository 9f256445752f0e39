/* The blocks and arcs that a path runs through, function by function. */
#pragma once

#include "report/cfg/code_map.h"

/* A set of indices, as the keys of a hash table. */
typedef GHashTable IndexSet;

static inline IndexSet *index_set_new(void)
{
    return g_hash_table_new(NULL, NULL);
}

/* Whether it is new. */
static inline bool index_set_add(IndexSet *set, uint32_t index)
{
    return g_hash_table_add(set, GUINT_TO_POINTER(index));
}

static inline bool index_set_has(IndexSet *set, uint32_t index)
{
    return g_hash_table_contains(set, GUINT_TO_POINTER(index));
}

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

/* `steps` is what path_expand() returns. The result holds FunctionVisit, in the order of the steps.
 */
GArray *path_visits(const CodeMap *map, const GArray *steps, bool is_loop, bool steps_over_calls);
