#include "collector/stop/interval.h"

#include <glib.h>

enum {
    FIRST_COST_NS = 100000,
    /* One slow stop is paid for over this many, since a long gap would make one heavy sample. */
    SMOOTHING = 32,
    OUTLIER_RATIO = 4,
};

Pace pace_new(double share)
{
    return (Pace){.share = share, .mean_cost_ns = FIRST_COST_NS};
}

double pace_mean_interval(const Pace *pace)
{
    return MAX(pace->mean_cost_ns + pace->debt_ns / SMOOTHING, pace->mean_cost_ns / 2) /
           pace->share;
}

double pace_charge(Pace *pace, int64_t cost_ns)
{
    double usual_cost = MIN(cost_ns, pace->mean_cost_ns * OUTLIER_RATIO);
    pace->mean_cost_ns += (usual_cost - pace->mean_cost_ns) / SMOOTHING;
    pace->debt_ns += cost_ns;
    double interval = pace_mean_interval(pace);
    pace->debt_ns -= interval * pace->share;
    return interval;
}

int64_t pace_jitter(double mean)
{
    return mean * g_random_double_range(0.5, 1.5);
}
