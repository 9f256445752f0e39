/* The daemon's rate scale, against a model of what samples cost it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "base/clock.h"
#include "daemon/accounting.h"

#define FLUSH_NS (10 * NS_PER_SECOND)
#define BUDGET 0.01
#define FIXED_COST 0.001 /* of one core */

/* `cost` is our share of the targets' time at the full rate. Returns ours, in cores, at the end. */
static double settle(Accounting *accounting, double cores, double cost)
{
    uint64_t counters[COUNTER_COUNT] = {[COUNTER_CPU_NS] = (uint64_t)(cores * FLUSH_NS)};
    double own = 0;
    for (int flush = 0; flush < 3000; flush++) {
        own = FIXED_COST + cost * cores * accounting->rate_scale;
        accounting_add(accounting, counters, FLUSH_NS, BUDGET,
                       accounting->sampling_ns + (int64_t)(own * FLUSH_NS));
    }
    return own;
}

static void holds_its_own_time_as_the_load_changes(void **state G_GNUC_UNUSED)
{
    Accounting accounting = {.rate_scale = 1};
    static const double loads[] = {1, 64, 3};
    for (size_t i = 0; i < G_N_ELEMENTS(loads); i++)
        assert_float_equal(settle(&accounting, loads[i], 0.02) / loads[i], 0.0035, 0.0001);
}

static void cheap_samples_and_quiet_targets_get_the_whole_budget(void **state G_GNUC_UNUSED)
{
    Accounting accounting = {.rate_scale = 1};
    settle(&accounting, 8, 1);
    assert_true(accounting.rate_scale > 0 && accounting.rate_scale < 0.1);
    settle(&accounting, 8, 0.002);
    assert_true(accounting.rate_scale == 1);
    settle(&accounting, 0.05, 0.02);
    assert_true(accounting.rate_scale == 1);
}

static void a_program_that_is_dear_to_learn_is_not_held_back(void **state G_GNUC_UNUSED)
{
    Accounting accounting = {.rate_scale = 1};
    const uint64_t counters[COUNTER_COUNT] = {[COUNTER_CPU_NS] = FLUSH_NS};
    accounting_add(&accounting, counters, FLUSH_NS, BUDGET, NS_PER_SECOND);
    assert_true(accounting.rate_scale == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(holds_its_own_time_as_the_load_changes),
        cmocka_unit_test(cheap_samples_and_quiet_targets_get_the_whole_budget),
        cmocka_unit_test(a_program_that_is_dear_to_learn_is_not_held_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
