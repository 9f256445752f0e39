/* The verdicts on timings, over made-up runs whose true gain is known. */
#include <glib.h>
#include <math.h>

#include "base/trial/speed_test.h"
#include "tests/support/toolchain.h"

enum {
    TRIALS = 2000,
};

/* A tenth of a second, with noise that is about normal. */
static int64_t run(GRand *dice, double gain, double noise)
{
    double error = -6;
    for (int i = 0; i < 12; i++)
        error += g_rand_double(dice);
    return (int64_t)(1e8 / gain * exp(noise * error));
}

static double share_kept(double gain, double noise, double *rounds)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    double kept = 0;
    *rounds = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        SpeedTest test = {0};
        SpeedVerdict verdict = SPEED_UNDECIDED;
        while (verdict == SPEED_UNDECIDED) {
            int64_t before_ns = run(dice, 1, noise);
            verdict = speed_test_add(&test, before_ns, run(dice, gain, noise));
        }
        kept += verdict == SPEED_FASTER;
        *rounds += (double)test.rounds / TRIALS;
    }
    return kept / TRIALS;
}

static void a_change_that_gains_nothing_is_seldom_kept(void **state G_GNUC_UNUSED)
{
    double rounds = 0;
    assert_true(share_kept(1, 0.001, &rounds) == 0 && rounds < 4);
    assert_true(share_kept(1, 0.02, &rounds) < 0.06);
    assert_true(share_kept(1, 0.2, &rounds) < 0.08);
    assert_true(share_kept(0.95, 0.02, &rounds) < 0.001);
}

static void a_gain_beyond_the_noise_is_kept(void **state G_GNUC_UNUSED)
{
    double rounds = 0;
    assert_true(share_kept(1.5, 0.02, &rounds) == 1 && rounds < 4);
    assert_true(share_kept(1.03, 0.02, &rounds) > 0.95);
    assert_true(share_kept(1.1, 0.08, &rounds) > 0.9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_that_gains_nothing_is_seldom_kept),
        cmocka_unit_test(a_gain_beyond_the_noise_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
