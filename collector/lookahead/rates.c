#include "collector/lookahead/rates.h"

#include "base/counter.h"
#include "collector/controller.h"

enum {
    FULL_SAMPLE_NS = SAMPLE_TIME_LIMIT_NS + 3000, /* with the sending of its trace */
    USUAL_BURST = 8,
    LONGEST_BURST = 32,
};

#define MOST_FOR_TICKS (2.0 / 3) /* of the budget */
#define MOST_FROM_OTHERS 4.0     /* in all, over what the targets may pay */
#define MOST_FIXED 0.9           /* of the budget, for ticks and forks together */
#define SPARE_TICKS 1.06         /* so that the budget is spent although the period lags behind */
#define MEMORY 0.75              /* how much of the recent CPU time each charge keeps */

typedef struct {
    Controller controller;
    Account last;
    double recent_cpu_ns;
    bool is_held_back; /* only other tasks keep it from faster ticks */
} AccountRate;

struct Rates {
    volatile Account *accounts;
    AccountRate each[ACCOUNTS];
    double overhead, budget, tick_ns, period_ns;
    uint64_t other_ticks;
    double recent_other_ns; /* the CPU time of tasks that are no targets */
};

Rates *rates_new(volatile Account *accounts, double overhead, double tick_ns)
{
    Rates *rates = g_new(Rates, 1);
    *rates = (Rates){accounts, .overhead = overhead, .budget = overhead, .tick_ns = tick_ns};
    for (int i = 0; i < ACCOUNTS; i++)
        rates->each[i].controller = controller_new(overhead, tick_ns + FULL_SAMPLE_NS);
    return rates;
}

void rates_free(Rates *rates)
{
    g_free(rates);
}

void rates_set_tick(Rates *rates, double tick_ns)
{
    rates->tick_ns = tick_ns;
}

/* A gap is in the program's own time, and a period includes the samples. */
static double period_for_gap(const Rates *rates, double gap_ns)
{
    return gap_ns * (1 + rates->budget);
}

static void charge_account(Rates *rates, AccountRate *rate, Account now, uint64_t *counters)
{
    Account then = rate->last;
    double cpu_ns = (double)(now.cpu_ns - then.cpu_ns);
    double interrupts = (double)(now.ticks - then.ticks + now.wakeups - then.wakeups);
    double ticks_ns = interrupts * rates->tick_ns, run_ns = (double)(now.run_ns - then.run_ns);
    double forks_ns = (double)(now.forks_ns - then.forks_ns);
    double cost_ns = ticks_ns + run_ns + forks_ns, own_ns = MAX(cpu_ns - cost_ns, 0);
    Controller *controller = &rate->controller;
    /* Fewer samples make forks no cheaper, so a debt for all of them could end the sampling. */
    double room_ns = MAX(MOST_FIXED * controller->budget * own_ns - ticks_ns, 0);
    controller_charge(controller, (Spending){own_ns, ticks_ns + run_ns + MIN(forks_ns, room_ns),
                                             (double)(now.admitted - then.admitted)});
    if (rate->is_held_back)
        counters[COUNTER_HELD_BACK_NS] += (uint64_t)MAX(controller->budget * own_ns - cost_ns, 0);
    counters[COUNTER_CPU_NS] += (uint64_t)own_ns;
    counters[COUNTER_OVERHEAD_NS] += (uint64_t)cost_ns;
    counters[COUNTER_LOST_OVERFLOW] += now.dropped - then.dropped;
    counters[COUNTER_LONG_SAMPLES] += now.overlong - then.overlong;
    rate->recent_cpu_ns += cpu_ns;
    rate->last = now;
}

void rates_charge(Rates *rates, uint64_t other_ticks, double rate_scale, uint64_t *counters)
{
    double ticks = (double)(other_ticks - rates->other_ticks);
    rates->other_ticks = other_ticks;
    counters[COUNTER_OTHER_TICKS] += (uint64_t)ticks;
    counters[COUNTER_OTHER_OVERHEAD_NS] += (uint64_t)(ticks * rates->tick_ns);
    rates->recent_other_ns = rates->recent_other_ns * MEMORY + ticks * rates->period_ns;
    for (int i = 0; i < ACCOUNTS; i++) {
        AccountRate *rate = &rates->each[i];
        rate->recent_cpu_ns *= MEMORY;
        if (rates->accounts[i].ticks > 0)
            charge_account(rates, rate, rates->accounts[i], counters);
        rate->controller.budget = rates->overhead * rate_scale;
    }
    rates->budget = rates->overhead * rate_scale;
}

static double affordable_period_ns(const Rates *rates, const AccountRate *rate)
{
    return period_for_gap(rates, controller_steady_gap_ns(&rate->controller));
}

/* What samples of full length can afford. */
static double usual_period_ns(const Rates *rates)
{
    return period_for_gap(rates, (rates->tick_ns + FULL_SAMPLE_NS) / rates->budget) / SPARE_TICKS;
}

static double wanted_period_ns(const Rates *rates)
{
    double cpu_ns = 0, affordable_ticks = 0;
    for (const AccountRate *rate = rates->each; rate < rates->each + ACCOUNTS; rate++) {
        cpu_ns += rate->recent_cpu_ns;
        affordable_ticks += SPARE_TICKS * rate->recent_cpu_ns / affordable_period_ns(rates, rate);
    }
    double usual_ns = usual_period_ns(rates);
    if (cpu_ns <= rates->period_ns)
        return usual_ns;
    double share = MIN(MOST_FOR_TICKS, MOST_FROM_OTHERS * cpu_ns / MAX(rates->recent_other_ns, 1));
    double least_ns = rates->tick_ns / (share * rates->budget);
    return MAX(cpu_ns / affordable_ticks, MIN(least_ns, usual_ns));
}

/* Where the timers tick faster, few ticks give a sample, so a burst needs more to get warm. */
Pace rates_wanted_pace(const Rates *rates)
{
    double period_ns = wanted_period_ns(rates), speedup = usual_period_ns(rates) / period_ns;
    double burst = CLAMP(USUAL_BURST * speedup * speedup, USUAL_BURST, LONGEST_BURST);
    return (Pace){period_ns, (int)burst};
}

void rates_admit(Rates *rates, double period_ns)
{
    double wanted_ns = wanted_period_ns(rates);
    rates->period_ns = period_ns;
    for (int i = 0; i < ACCOUNTS; i++) {
        AccountRate *rate = &rates->each[i];
        rate->is_held_back = affordable_period_ns(rates, rate) < wanted_ns;
        double share = period_ns / period_for_gap(rates, controller_gap_ns(&rate->controller));
        rates->accounts[i].skipped = (uint64_t)CLAMP((1 - share) * CHANCES, 0, CHANCES - 1);
    }
}
