/* The weights of look-aheads, over made-up traces whose true odds are known. */
#include <glib.h>

#include "base/counter.h"
#include "collector/interpreter/duration.h"
#include "tests/support/toolchain.h"

enum {
    STEPS_PER_ROUND = 20,
    ROUNDS = 500,
};

static Trace trace;

/* A loop with a jump in each round, which is one of `choices`. */
static void make_loop(GRand *dice, uint32_t start, uint32_t rounds, int choices)
{
    trace.first = start;
    trace.steps = rounds * STEPS_PER_ROUND;
    trace.jump_count = rounds;
    trace.end = rounds == ROUNDS ? COUNTER_ENDED_BUDGET : COUNTER_ENDED_SYSTEM_CALL;
    for (uint32_t i = 0; i < rounds; i++)
        trace.jumps[i] = (TraceJump){start + g_rand_int_range(dice, 1, choices + 1), start};
}

static void a_branch_that_ends_samples_keeps_its_odds(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    for (int odds = 10; odds <= 1000; odds *= 10) {
        g_autofree DurationModel *model = g_new0(DurationModel, 1);
        double ends = 0, all = 0;
        for (int sample = 0; sample < 5000; sample++) {
            uint32_t rounds = 1;
            while (rounds < ROUNDS && g_rand_int_range(dice, 0, odds))
                rounds++;
            make_loop(dice, 100, rounds, 1);
            double weight = 1 / duration_estimate_ns(model, &trace);
            ends += (rounds < ROUNDS) * weight;
            all += rounds * weight;
        }
        assert_in_range(100 * ends / all * odds, 90, 110);
    }
}

static void a_place_whose_samples_are_short_keeps_its_share(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    g_autofree DurationModel *model = g_new0(DurationModel, 1);
    double rounds[2] = {0};
    for (int sample = 0; sample < 2000; sample++) {
        make_loop(dice, sample % 2 ? 100 : 5000, sample % 2 ? ROUNDS : ROUNDS / 5, 1);
        rounds[sample % 2] += trace.jump_count / duration_estimate_ns(model, &trace);
    }
    assert_in_range(100 * rounds[0] / rounds[1], 90, 110);
}

static void random_branches_take_longer_than_regular_ones(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    g_autofree DurationModel *model = g_new0(DurationModel, 1);
    make_loop(dice, 100, ROUNDS, 1);
    double regular_ns = duration_estimate_ns(model, &trace);
    make_loop(dice, 5000, ROUNDS, 8);
    assert_true(duration_estimate_ns(model, &trace) > 3 * regular_ns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_branch_that_ends_samples_keeps_its_odds),
        cmocka_unit_test(a_place_whose_samples_are_short_keeps_its_share),
        cmocka_unit_test(random_branches_take_longer_than_regular_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
