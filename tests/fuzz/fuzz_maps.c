/* The text of /proc/PID/maps, in which the profiled program chooses the names. */
#include "collector/process/maps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Region region;
    if (!maps_find_in_text((const char *)data, size, size, &region))
        return 0;
    g_assert(region.mapping.start <= size && size < region.mapping.end);
    g_auto(Maps) maps = {.fd = -1, .text = g_string_new_len((const char *)data, size)};
    maps_step(&maps, size % 2, &region);
    return 0;
}
