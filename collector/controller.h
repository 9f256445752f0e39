/*
 * The overhead controller, which serves every source. A source tells it what sampling has cost, and
 * asks how much of the program's own CPU time should pass between two samples: the gap.
 *
 * The gap is the mean cost of a sample over the budget, so cheap samples come more often and all of
 * the budget is spent. What that estimate misses adds up as a debt, which widens the gap until it
 * is repaid. So in the long run the cost equals the budget, whatever samples cost. A debt is spread
 * over many samples, since one long gap would make one heavy sample.
 *
 * The gap depends only on the past. A source that weighs each sample by the gap before it therefore
 * gives true weights, however the gap changes.
 */
#pragma once

typedef struct {
    double budget;      /* the share of the program's own CPU time that sampling may take */
    double sample_ns;   /* the mean cost of a sample, with its part of any fixed costs */
    double debt_ns;     /* negative for a credit */
    double known;       /* how many samples the mean rests on */
    double repaid_over; /* in samples */
} Controller;

/* What has happened since the last charge. */
typedef struct {
    double cpu_ns; /* the program's own */
    double cost_ns;
    double samples;
} Spending;

/* `sample_ns` is a first estimate. The caller may change the budget at any time. */
Controller controller_new(double budget, double sample_ns);
void controller_charge(Controller *controller, Spending spending);

double controller_gap_ns(const Controller *controller);
/* The same without debt or credit, for a trigger that is costly to change. */
double controller_steady_gap_ns(const Controller *controller);
