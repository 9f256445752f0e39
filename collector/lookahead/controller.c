#include "collector/lookahead/controller.h"

#include <glib.h>

#include "collector/lookahead/control.h"

enum {
    SAMPLE_NS = SAMPLE_TIME_LIMIT_NS + 3000, /* with the sending of its trace */
    MIN_INTERVAL_NS = 10000000,
    MAX_INTERVAL_NS = 100000000,
    /* A quiet stretch may pay for a busy one only within this much CPU time. */
    MAX_CREDIT_CPU_NS = 200000000,
    MIN_EVIDENCE_CPU_NS = 2000000,
    BURST_SPEED_UP = 4,
    MIN_BURST_PERIOD_NS = 1000000, /* so that a burst slows the program by a tenth or so */
};

#define LEAST_PART_OF_SHARE 0.25 /* for samples, however much of it a paused timer takes */
#define HEADROOM 1.03            /* so that a program which seldom switches is never paused */

static double share_of_total(double overhead)
{
    return overhead / (1 + overhead);
}

double controller_period_ns(double overhead, double tick_ns)
{
    return HEADROOM * (tick_ns + SAMPLE_NS) / share_of_total(overhead);
}

Controller controller_start(double overhead, double period_ns, TimerCosts costs)
{
    return (Controller){
        .costs = costs,
        .share = share_of_total(overhead),
        .period_ns = period_ns,
        .duty = 1,
    };
}

bool controller_wants_bursts(const Controller *steady, const Activity *activity, bool has_bursts)
{
    double part = has_bursts ? 1.0 / 6 : 1.0 / 3;
    return activity->cpu_ns >= MIN_EVIDENCE_CPU_NS &&
           activity->switches * steady->costs.paused_switch_ns >
               part * steady->share * activity->cpu_ns;
}

double controller_burst_period_ns(double steady_period_ns)
{
    return MAX(steady_period_ns / BURST_SPEED_UP, MIN(steady_period_ns, MIN_BURST_PERIOD_NS));
}

double controller_cost_ns(const Controller *controller, const Activity *activity)
{
    /* A tick in the kernel gives no sample, but costs the same. */
    double interrupts = activity->cpu_ns / controller->period_ns + activity->other_interrupts;
    double cost = interrupts * controller->costs.tick_ns +
                  activity->switches * controller->costs.switch_ns + activity->run_ns;
    return MIN(cost, activity->cpu_ns * 0.9);
}

double controller_paused_cost_ns(const Controller *controller, const Activity *activity)
{
    double switches = activity->switches * activity->paused_ns / activity->wall_ns;
    return switches * controller->costs.paused_switch_ns;
}

double controller_update(Controller *controller, const Activity *activity)
{
    if (activity->cpu_ns <= 0)
        return 0;
    controller->has_samples |= activity->samples > 0;
    double fixed_ns = activity->switches * controller->costs.paused_switch_ns;
    double share = MAX(controller->share - fixed_ns / activity->cpu_ns,
                       controller->share * LEAST_PART_OF_SHARE);
    double allowed_ns = share * activity->cpu_ns;
    double cost_ns = controller_cost_ns(controller, activity) - fixed_ns;
    controller->debt_ns =
        MAX(controller->debt_ns + cost_ns - allowed_ns - share * activity_paused_cpu_ns(activity),
            -share * MAX_CREDIT_CPU_NS);

    /* Each moment of a pause repays its share, if the program goes on as it did. */
    double pause_ns = MAX(controller->debt_ns, 0) / allowed_ns * activity->wall_ns;
    pause_ns = MIN(pause_ns, activity->wall_ns / share);
    controller->duty = activity->wall_ns / (activity->wall_ns + pause_ns);
    return pause_ns;
}

double controller_interval_ns(const Controller *controller)
{
    double interval = controller->has_samples ? MAX_INTERVAL_NS * controller->duty : 0;
    return MAX(interval, MAX(MIN_INTERVAL_NS, 4 * controller->period_ns));
}
