/* The stop source's hold on its overhead. */
#include "tests/support/toolchain.h"

#include "collector/stop/interval.h"

static void the_share_is_held_whatever_stops_cost(G_GNUC_UNUSED void **state)
{
    static const int64_t usual_costs[] = {5000, 100000, 3000000};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < G_N_ELEMENTS(usual_costs); i++) {
        StopInterval interval = stop_interval_new(0.05);
        double taken = 0, run = 0;
        for (int stop = 0; stop < 20000; stop++) {
            int64_t cost = usual_costs[i] * (g_rand_int_range(random, 0, 100) == 0 ? 100 : 1);
            taken += cost;
            run += stop_interval_jitter(stop_interval_charge(&interval, cost));
        }
        assert_in_range(taken / run * 10000, 480, 520);
    }
}

static void one_slow_stop_makes_no_long_gap(G_GNUC_UNUSED void **state)
{
    StopInterval interval = stop_interval_new(0.05);
    double usual = stop_interval_charge(&interval, 100000);
    assert_true(stop_interval_charge(&interval, 4000000) < 3 * usual);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_share_is_held_whatever_stops_cost),
        cmocka_unit_test(one_slow_stop_makes_no_long_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
