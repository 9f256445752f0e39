#include "collector/controller.h"

#include <glib.h>

enum {
    FIRST_KNOWN = 8,
    MOST_KNOWN = 128,
    OUTLIER_RATIO = 4, /* the rest of such a cost goes only into the debt */
    LEAST_REPAID_OVER = 32,
};

/* Of the cost of the samples that a debt is spread over. A quiet spell pays for no long rush. */
#define MAX_CREDIT 0.25

Controller controller_new(double budget, double sample_ns)
{
    return (Controller){budget, sample_ns, .known = FIRST_KNOWN, .repaid_over = LEAST_REPAID_OVER};
}

void controller_charge(Controller *controller, Spending spending)
{
    if (spending.samples > 0) {
        double usual_ns =
            MIN(spending.cost_ns / spending.samples, OUTLIER_RATIO * controller->sample_ns);
        double all = controller->known + spending.samples;
        controller->sample_ns += (usual_ns - controller->sample_ns) * spending.samples / all;
        controller->known = MIN(all, MOST_KNOWN);
        /* To repay it sooner than the next charge would overshoot. */
        controller->repaid_over = LEAST_REPAID_OVER + 2 * spending.samples;
    }
    controller->debt_ns =
        MAX(controller->debt_ns + spending.cost_ns - controller->budget * spending.cpu_ns,
            -MAX_CREDIT * controller->repaid_over * controller->sample_ns);
}

double controller_gap_ns(const Controller *controller)
{
    return (controller->sample_ns + controller->debt_ns / controller->repaid_over) /
           controller->budget;
}

double controller_steady_gap_ns(const Controller *controller)
{
    return controller->sample_ns / controller->budget;
}
