/* The text of /proc/PID/maps, in which the profiled program chooses the names. */
#include "collector/process/maps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(Maps) maps = {.fd = -1, .text = g_string_new_len((const char *)data, size)};
    MapsEntry entry;
    for (size_t position = 0; maps_next(&maps, &position, &entry);)
        g_assert(position <= size);
    if (!maps_find(&maps, size, &entry))
        return 0;
    g_assert(entry.mapping.start <= size && size < entry.mapping.end);
    maps_step(&maps, size % 2, &entry);
    return 0;
}
