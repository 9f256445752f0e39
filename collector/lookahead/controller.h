/*
 * Holds a sampling group to its share of the program's CPU time. The timer's period is fixed,
 * because the kernel cannot change it in threads that have inherited it. The period leaves room for
 * samples of full length. What is spent beyond the share, mostly on context switches, adds up as a
 * debt, and the timer is paused until the program has run for long enough to repay it.
 */
#pragma once

#include <stdbool.h>

typedef struct {
    double tick_ns;          /* one interrupt */
    double switch_ns;        /* what the timer adds when a thread leaves the CPU and comes back */
    double paused_switch_ns; /* the part of that which a pause does not save */
} TimerCosts;

/* What happened while the timer ran. */
typedef struct {
    double wall_ns;
    double paused_ns; /* just before */
    double cpu_ns;    /* of all threads, sampling included */
    double switches;
    double other_interrupts;
    double samples;
    double run_ns; /* in the samples themselves */
} Activity;

/*
 * Nothing measures the program during a pause. It is taken to have run as it did afterwards: the
 * time before is no guide, since it is an unusually busy spell that causes a pause.
 */
static inline double activity_paused_cpu_ns(const Activity *activity)
{
    return activity->paused_ns * activity->cpu_ns / activity->wall_ns;
}

typedef struct {
    TimerCosts costs;
    double share; /* of CPU time, sampling included, that sampling may take */
    double period_ns;
    double debt_ns;
    double duty; /* the share of recent time for which the timer ran */
    bool has_samples;
} Controller;

/* `overhead` is relative to the program's own time. */
double controller_period_ns(double overhead, double tick_ns);
Controller controller_start(double overhead, double period_ns, TimerCosts costs);

/*
 * Even a paused timer adds to each context switch. Where that would take much of the share, the
 * timers are closed instead, and opened for bursts in which samples come more quickly.
 */
bool controller_wants_bursts(const Controller *steady, const Activity *activity, bool has_bursts);
double controller_burst_period_ns(double steady_period_ns);

/* The time that sampling took from the program. */
double controller_cost_ns(const Controller *controller, const Activity *activity);

/* The same for the pause before. */
double controller_paused_cost_ns(const Controller *controller, const Activity *activity);

/* Updates the duty. Returns for how long to pause the timer, which is often 0. */
double controller_update(Controller *controller, const Activity *activity);

/* How long to let the timer run before the next update. */
double controller_interval_ns(const Controller *controller);
