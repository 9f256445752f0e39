/* Arrays that are sorted by an address. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "base/binary_search.h"
#include "base/compare.h"

/* The index of the first element whose uint64_t at `offset` reaches `value`, or their number. */
static inline guint first_at_least(GArray *array, size_t offset, uint64_t value)
{
    size_t size = g_array_get_element_size(array);
    return FIRST_INDEX(i, array->len, *(uint64_t *)(array->data + i * size + offset) >= value);
}

/* Sorts an array of uint64_t, and leaves each value once. */
static inline void addresses_sort_unique(GArray *array)
{
    g_array_sort(array, by_first_address);
    uint64_t *addresses = (uint64_t *)array->data;
    guint kept = 0;
    for (guint i = 0; i < array->len; i++)
        if (kept == 0 || addresses[kept - 1] != addresses[i])
            addresses[kept++] = addresses[i];
    g_array_set_size(array, kept);
}
