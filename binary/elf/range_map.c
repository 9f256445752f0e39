/*
 * The ranges are sorted by their start, with an outer range before those inside it. Each is linked
 * to the last earlier range that reaches past its end. So a look-up takes the last range that
 * starts at or before the address, and follows the links until one reaches it.
 */
#include "binary/elf/range_map.h"

#include "base/binary_search.h"
#include "base/compare.h"

#define NO_RANGE UINT32_MAX

RangeMap *range_map_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(AddressRange));
}

void range_map_free(RangeMap *map)
{
    if (map)
        g_array_unref(map);
}

void range_map_add(RangeMap *map, uint64_t start, uint64_t end, uint32_t value)
{
    if (start >= end)
        return;
    /* Left apart, the second of two touching pieces would hide an inner range that spans both. */
    AddressRange *last = map->len ? &g_array_index(map, AddressRange, map->len - 1) : NULL;
    if (last && last->value == value && last->end == start)
        last->end = end;
    else
        g_array_append_vals(map, &(AddressRange){start, end, value, NO_RANGE}, 1);
}

static int outer_first(const void *left, const void *right)
{
    const AddressRange *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(b->end, a->end) ?: COMPARE(a->value, b->value);
}

/* Goes outward from a range that starts at or before the address, until one reaches it. */
static uint32_t first_to_reach(const RangeMap *map, uint32_t index, uint64_t address)
{
    while (index != NO_RANGE && g_array_index(map, AddressRange, index).end <= address)
        index = g_array_index(map, AddressRange, index).outer;
    return index;
}

void range_map_seal(RangeMap *map)
{
    g_array_sort(map, outer_first);
    for (uint32_t i = 1; i < map->len; i++) {
        AddressRange *range = &g_array_index(map, AddressRange, i);
        range->outer = first_to_reach(map, i - 1, range->end);
    }
}

uint32_t range_map_begun(const RangeMap *map, uint64_t address)
{
    return FIRST_INDEX(i, map->len, g_array_index(map, AddressRange, i).start > address);
}

const AddressRange *range_map_find(const RangeMap *map, uint64_t address)
{
    uint32_t begun = range_map_begun(map, address);
    uint32_t index = begun ? first_to_reach(map, begun - 1, address) : NO_RANGE;
    return index == NO_RANGE ? NULL : &g_array_index(map, AddressRange, index);
}
