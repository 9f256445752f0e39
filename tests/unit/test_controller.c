/* The overhead controller, against a program whose true overhead the test adds up itself. */
#include <glib.h>

#include "collector/controller.h"
#include "tests/support/toolchain.h"

/* One sample in a hundred costs a hundred times the usual. Returns the share in basis points. */
static double spend(Controller *controller, double usual_ns, int samples, GRand *random)
{
    double cost_ns = 0, cpu_ns = 0;
    for (int i = 0; i < samples; i++) {
        Spending spending = {controller_gap_ns(controller) * g_rand_double_range(random, 0.5, 1.5),
                             usual_ns * (g_rand_int_range(random, 0, 100) ? 1 : 100), 1};
        assert_true(spending.cpu_ns > 0);
        controller_charge(controller, spending);
        cost_ns += spending.cost_ns;
        cpu_ns += spending.cpu_ns;
    }
    return 1e4 * cost_ns / cpu_ns;
}

static void the_budget_is_spent_whatever_samples_cost(void **state G_GNUC_UNUSED)
{
    static const double usual_ns[] = {5e3, 1e5, 3e6};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < G_N_ELEMENTS(usual_ns); i++) {
        Controller controller = controller_new(0.05, 1e5);
        assert_in_range(spend(&controller, usual_ns[i], 20000, random), 480, 520);
        controller.budget = 0.01;
        assert_in_range(spend(&controller, usual_ns[i], 20000, random), 96, 104);
    }
}

static void one_slow_sample_makes_no_long_gap(void **state G_GNUC_UNUSED)
{
    Controller controller = controller_new(0.05, 1e5);
    double usual_ns = controller_gap_ns(&controller);
    controller_charge(&controller, (Spending){usual_ns, 4e6, 1});
    assert_in_range(controller_gap_ns(&controller), usual_ns, 3 * usual_ns);
}

static void a_quiet_spell_pays_for_no_long_rush(void **state G_GNUC_UNUSED)
{
    Controller controller = controller_new(0.01, 1e5);
    controller_charge(&controller, (Spending){.cpu_ns = 1e12});
    assert_true(controller_gap_ns(&controller) > 0.7 * controller_steady_gap_ns(&controller));
}

static void a_program_that_sleeps_repays_nothing(void **state G_GNUC_UNUSED)
{
    Controller controller = controller_new(0.01, 1e5);
    controller_charge(&controller, (Spending){.cost_ns = 1e6});
    controller_charge(&controller, (Spending){0});
    assert_float_equal(controller.debt_ns, 1e6, 1);
    controller_charge(&controller, (Spending){.cpu_ns = 1e8});
    assert_float_equal(controller.debt_ns, 0, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_budget_is_spent_whatever_samples_cost),
        cmocka_unit_test(one_slow_sample_makes_no_long_gap),
        cmocka_unit_test(a_quiet_spell_pays_for_no_long_rush),
        cmocka_unit_test(a_program_that_sleeps_repays_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
