/* The verdicts on two made-up branches, whose outcomes follow known rules. */
#include <glib.h>

#include "estimator/mispredictions.h"
#include "tests/support/toolchain.h"

enum {
    SAMPLES = 100,
    ROUNDS = 500,
};

typedef bool (*Rule)(GRand *dice, int round, bool first);

static Profile *two_branches(void)
{
    Profile *profile = profile_new();
    for (uint32_t i = 0; i < 4; i++) {
        g_array_append_vals(profile->transfers, &(Transfer){16 * (i / 2), 100 + i, i % 2, 2}, 1);
        g_array_append_vals(profile->transfer_tallies, &(Tally){1000, 1000}, 1);
    }
    return profile;
}

/* The first branch is a coin toss, and the second follows the rule. */
static GArray *judge(const Profile *profile, Rule rule, uint32_t rounds, bool tosses)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    g_autoptr(Mispredictions) mispredictions = mispredictions_new(profile, 0);
    uint32_t steps[2 * ROUNDS];
    for (int sample = 0; sample < SAMPLES; sample++) {
        for (size_t round = 0; round < rounds; round++) {
            steps[2 * round] = tosses && g_rand_boolean(dice);
            steps[2 * round + 1] = 2 + rule(dice, (int)round + sample, steps[2 * round]);
        }
        mispredictions_add(&(Sample){steps, 2 * rounds, 1, 1, 0}, mispredictions);
    }
    GArray *tallies = g_array_new(FALSE, FALSE, sizeof(InstructionTally));
    mispredictions_list(mispredictions, tallies);
    return tallies;
}

static double missed(const GArray *tallies, guint branch)
{
    return instruction_profile_of(&g_array_index(tallies, InstructionTally, branch), 0).missed;
}

static bool as_the_first(GRand *dice G_GNUC_UNUSED, int round G_GNUC_UNUSED, bool first)
{
    return first;
}

static bool in_a_period(GRand *dice G_GNUC_UNUSED, int round, bool first G_GNUC_UNUSED)
{
    return 0x2d39b >> round % 19 & 1;
}

static bool one_in_ten(GRand *dice, int round G_GNUC_UNUSED, bool first G_GNUC_UNUSED)
{
    return g_rand_int_range(dice, 0, 10) == 0;
}

static void only_what_history_does_not_tell_is_missed(void **state G_GNUC_UNUSED)
{
    Profile *profile = two_branches();
    g_autoptr(GArray) echo = judge(profile, as_the_first, ROUNDS, true);
    g_autoptr(GArray) periodic = judge(profile, in_a_period, ROUNDS, false);
    g_autoptr(GArray) biased = judge(profile, one_in_ten, ROUNDS, true);
    assert_float_equal(missed(echo, 0), 0.5, 0.02);
    assert_true(missed(echo, 1) < 0.01 && missed(periodic, 1) < 0.02);
    assert_float_equal(missed(biased, 1), 0.1, 0.01);
    profile_free(profile);
}

static void short_samples_are_judged_only_by_the_hardware(void **state G_GNUC_UNUSED)
{
    Profile *profile = two_branches();
    g_autoptr(GArray) untold = judge(profile, as_the_first, 16, true);
    assert_int_equal(untold->len, 0);
    g_array_append_vals(profile->predictions, (Prediction[]){{0}, {500, 10}, {0}, {1000, 300}}, 4);
    g_autoptr(GArray) told = judge(profile, as_the_first, ROUNDS, true);
    assert_float_equal(missed(told, 0), 0.02, 0.001);
    assert_float_equal(missed(told, 1), 0.3, 0.001);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_history_does_not_tell_is_missed),
        cmocka_unit_test(short_samples_are_judged_only_by_the_hardware),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
