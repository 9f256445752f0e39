/*
 * The builds of one module share its weight, by their samples. Those that still run have all of
 * theirs. An earlier one has at most ENOUGH_SAMPLES, and ever fewer as it ages and as the later
 * ones gather their own. So just after a deploy the profile is the old one, and soon it is the new
 * one.
 *
 * A library that has not changed has a week's counts, and a new program an hour's. Each build is
 * therefore brought to the same CPU time, or a compiler would take the program for cold.
 */
#include "daemon/build_weights.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "base/compare.h"

#define ENOUGH_SAMPLES 50000.0
#define HALF_LIVES_IN_SPAN 4.0
#define LEAST_SHARE 0.01

enum {
    MAX_EARLIER_BUILDS = 3,
};

static int newest_first(const void *left, const void *right)
{
    const WeighedBuild *a = *(void *const *)left, *b = *(void *const *)right;
    return strcmp(a->family, b->family) ?: COMPARE(a->age_ns, b->age_ns);
}

static double decay(int64_t age_ns, int64_t span_ns)
{
    return age_ns > span_ns ? 0
                            : exp2(-HALF_LIVES_IN_SPAN * (double)MAX(age_ns, 0) / (double)span_ns);
}

/*
 * Builds that run side by side have one share and one CPU time together, since their counts already
 * differ.
 */
static void share_out(WeighedBuild **builds, guint count, int64_t interval_ns, int64_t span_ns,
                      double most_seconds)
{
    double sum = 0, running = 0, running_seconds = 0;
    guint earlier = 0;
    for (guint i = 0; i < count; i++) {
        int64_t behind_ns = builds[i]->age_ns - builds[0]->age_ns;
        double samples = fmax(builds[i]->samples, 1);
        if (behind_ns > interval_ns / 2) {
            samples = fmin(samples, ENOUGH_SAMPLES) * ENOUGH_SAMPLES / (ENOUGH_SAMPLES + sum) *
                      decay(behind_ns, span_ns);
            samples = ++earlier > MAX_EARLIER_BUILDS || samples < LEAST_SHARE * sum ? 0 : samples;
        }
        sum += builds[i]->weight = samples;
        running = earlier ? running : sum;
        running_seconds = fmax(running_seconds, earlier ? 0 : builds[i]->cpu_seconds);
    }
    for (guint i = 0; i < count; i++) {
        bool runs = i < count - earlier;
        double seconds = runs ? running_seconds : builds[i]->cpu_seconds;
        builds[i]->weight =
            (runs ? running : builds[i]->weight) / sum * (seconds > 0 ? most_seconds / seconds : 1);
    }
}

void builds_weigh(GPtrArray *builds, int64_t interval_ns, int64_t span_ns)
{
    g_ptr_array_sort(builds, newest_first);
    WeighedBuild **all = (WeighedBuild **)builds->pdata;
    double most_seconds = 0;
    int64_t least_age_ns = INT64_MAX;
    for (guint i = 0; i < builds->len; i++) {
        most_seconds = fmax(most_seconds, all[i]->cpu_seconds);
        least_age_ns = MIN(least_age_ns, all[i]->age_ns);
    }
    for (guint first = 0, end = 0; first < builds->len; first = end) {
        while (end < builds->len && strcmp(all[end]->family, all[first]->family) == 0)
            end++;
        share_out(all + first, end - first, interval_ns, span_ns, most_seconds);
        /* A module that no longer runs fades as a whole. */
        double left = decay(all[first]->age_ns - least_age_ns - interval_ns, span_ns);
        for (guint i = first; i < end; i++)
            all[i]->weight *= left;
    }
}
