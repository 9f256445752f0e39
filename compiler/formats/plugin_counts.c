#include "compiler/formats/plugin_counts.h"

#include <math.h>

/* GCC multiplies counts by sizes and times in 64 bits. */
#define MOST_COUNT 0x1p40

GBytes *plugin_counts_write(const ModuleProfile *profile)
{
    const GArray *counts = profile->mark_counts;
    double peak = 1;
    for (guint i = 0; i < counts->len; i++)
        peak = fmax(peak, (double)g_array_index(counts, MarkCount, i).count);
    double factor = fmin(OBSERVATION / profile->scale, MOST_COUNT / peak);
    MarkCount *scaled = g_new(MarkCount, counts->len + 1);
    scaled[0] = (MarkCount){.count = (uint64_t)ceil(peak * factor)};
    for (guint i = 0; i < counts->len; i++) {
        scaled[i + 1] = g_array_index(counts, MarkCount, i);
        scaled[i + 1].count = (uint64_t)ceil((double)scaled[i + 1].count * factor);
    }
    return g_bytes_new_take(scaled, (counts->len + 1) * sizeof *scaled);
}
