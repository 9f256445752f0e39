#include "collector/stop/interval.h"

#include <glib.h>

enum {
    FIRST_COST_NS = 100000,
    /* One slow stop is paid for over this many, since a long gap would make one heavy sample. */
    SMOOTHING = 32,
    OUTLIER_RATIO = 4,
};

StopInterval stop_interval_new(double share)
{
    return (StopInterval){.share = share, .mean_cost_ns = FIRST_COST_NS};
}

double stop_interval_mean(const StopInterval *interval)
{
    return MAX(interval->mean_cost_ns + interval->debt_ns / SMOOTHING, interval->mean_cost_ns / 2) /
           interval->share;
}

double stop_interval_charge(StopInterval *interval, int64_t cost_ns)
{
    double usual_cost = MIN(cost_ns, interval->mean_cost_ns * OUTLIER_RATIO);
    interval->mean_cost_ns += (usual_cost - interval->mean_cost_ns) / SMOOTHING;
    interval->debt_ns += cost_ns;
    double mean = stop_interval_mean(interval);
    interval->debt_ns -= mean * interval->share;
    return mean;
}

int64_t stop_interval_jitter(double mean)
{
    return mean * g_random_double_range(0.5, 1.5);
}
