#include "binary/code/path_thinner.h"

#include <math.h>
#include <string.h>

bool path_thinner_admits(const PathThinner *thinner)
{
    return thinner->halvings == 0 || g_random_double() < ldexp(1, -(int)thinner->halvings);
}

static size_t keep_half(Batch *batch)
{
    PartialPath *paths = (PartialPath *)batch->paths->data;
    uint32_t *steps = (uint32_t *)batch->steps->data;
    guint kept = 0;
    size_t end = 0;
    for (guint i = 0; i < batch->paths->len; i++) {
        if (g_random_boolean())
            continue;
        PartialPath path = paths[i];
        memmove(steps + end, steps + path.first_step, path.step_count * sizeof *steps);
        path.first_step = end;
        end += path.step_count;
        paths[kept++] = path;
    }
    g_array_set_size(batch->paths, kept);
    return end;
}

size_t path_thinner_bound(PathThinner *thinner, Batch *batch, size_t step_count)
{
    for (; thinner->limit > 0 && step_count > thinner->limit; thinner->halvings++)
        step_count = keep_half(batch);
    return step_count;
}

void path_thinner_finish(PathThinner *thinner, Batch *batch)
{
    if (thinner->halvings == 0)
        return;
    thinner->halvings = 0;
    PartialPath *paths = (PartialPath *)batch->paths->data;
    double mass = 0, kept_mass = 0;
    for (guint i = 0; i < batch->transfer_tallies->len; i++)
        mass += g_array_index(batch->transfer_tallies, Tally, i).weight;
    for (guint i = 0; i < batch->paths->len; i++)
        kept_mass += paths[i].weight * paths[i].step_count;
    for (guint i = 0; kept_mass > 0 && i < batch->paths->len; i++)
        paths[i].weight *= mass / kept_mass;
}
