/* Part of the tests' build of the run-time: the environment can lower two of the settings. */
#include <stdlib.h>

#include "depprof/runtime/clock.h"

/* It runs just after the run-time's own constructor. */
__attribute__((constructor(102))) static void lower_limits(void)
{
    const char *budget = getenv("CHECK_BUDGET"), *limit = getenv("CLOCK_LIMIT");
    if (budget && pp_settings.check_budget)
        pp_settings.check_budget = strtoull(budget, NULL, 10);
    if (limit)
        pp_clock.limit = pp_settings.clock_limit = strtoull(limit, NULL, 10);
}
