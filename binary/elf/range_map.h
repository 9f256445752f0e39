/* Address ranges that may nest. Add them all, seal the map, and then ask for the innermost. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint64_t start, end;
    uint32_t value;
    uint32_t outer; /* private */
} AddressRange;

typedef GArray RangeMap;

RangeMap *range_map_new(void);
void range_map_free(RangeMap *map);
void range_map_add(RangeMap *map, uint64_t start, uint64_t end, uint32_t value);
void range_map_seal(RangeMap *map);

/* How many ranges start at or before the address. They come first. */
uint32_t range_map_begun(const RangeMap *map, uint64_t address);

/* NULL if none holds the address. Of equal ranges, the one with the greatest value wins. */
const AddressRange *range_map_find(const RangeMap *map, uint64_t address);

/* The equal range with the next lower value, or NULL. */
static inline const AddressRange *range_map_duplicate(const RangeMap *map,
                                                      const AddressRange *range)
{
    const AddressRange *first = (const AddressRange *)map->data;
    return range > first && range[-1].start == range->start && range[-1].end == range->end
               ? range - 1
               : NULL;
}

static inline size_t range_map_bytes(const RangeMap *map)
{
    return map ? map->len * sizeof(AddressRange) : 0;
}
