#include "binary/code/path_thinner.h"

#include <math.h>
#include <string.h>

static double mass_from(const Batch *batch, guint first_path)
{
    double mass = 0;
    for (guint i = first_path; i < batch->paths->len; i++) {
        const PartialPath *path = &g_array_index(batch->paths, PartialPath, i);
        mass += path->weight * path->step_count;
    }
    return mass;
}

static size_t keep_by_chance(Batch *batch, guint first_path, double chance)
{
    PartialPath *paths = (PartialPath *)batch->paths->data;
    uint32_t *steps = (uint32_t *)batch->steps->data;
    guint kept = first_path;
    size_t end = paths[first_path].first_step;
    for (guint i = first_path; i < batch->paths->len; i++) {
        if (g_random_double() >= chance)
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

size_t path_thinner_offer(PathThinner *thinner, Batch *batch, guint first_path, size_t step_count)
{
    if (thinner->limit == 0 || first_path == batch->paths->len)
        return step_count;
    thinner->mass += mass_from(batch, first_path);
    if (thinner->halvings > 0)
        step_count = keep_by_chance(batch, first_path, ldexp(1, -(int)thinner->halvings));
    for (; step_count > thinner->limit && batch->paths->len > 0; thinner->halvings++)
        step_count = keep_by_chance(batch, 0, 0.5);
    return step_count;
}

void path_thinner_finish(PathThinner *thinner, Batch *batch)
{
    double kept_mass = thinner->halvings > 0 ? mass_from(batch, 0) : 0;
    for (guint i = 0; kept_mass > 0 && i < batch->paths->len; i++)
        g_array_index(batch->paths, PartialPath, i).weight *= thinner->mass / kept_mass;
    *thinner = (PathThinner){.limit = thinner->limit};
}
