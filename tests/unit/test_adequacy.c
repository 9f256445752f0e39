/* The verdict on samples of made-up programs, whose true shares are known. */
#include <glib.h>

#include "estimator/adequacy.h"
#include "tests/support/near.h"

enum {
    MAX_BRANCHES = 3000,
    SCALE = 250,
};

/* Its branches are as unevenly hot as words are. A sample stays on each for `trips` observations.
 */
typedef struct {
    double cumulative[MAX_BRANCHES];
    int branches, visits, trips;
} Program;

static void make_program(Program *program, GRand *dice)
{
    program->branches = g_rand_int_range(dice, 100, MAX_BRANCHES);
    bool is_loops = g_rand_boolean(dice);
    program->visits = is_loops ? 4 : 32;
    program->trips = is_loops ? 200 : 1;
    double sum = 0, skew = is_loops ? 2 : g_rand_double_range(dice, 1.2, 1.8);
    for (int i = 0; i < program->branches; i++)
        program->cumulative[i] = sum += pow(i + 1, -skew);
    for (int i = 0; i < program->branches; i++)
        program->cumulative[i] /= sum;
}

static Adequacy sample(const Program *program, GRand *dice, int samples, double *true_thin_share)
{
    int seen[MAX_BRANCHES] = {0};
    for (int i = 0; i < samples * program->visits; i++) {
        int branch = 0;
        for (double point = g_rand_double(dice); program->cumulative[branch] < point;)
            branch++;
        seen[branch] += program->trips;
    }
    Evidence evidence = {.samples = samples, .cpu_seconds = samples};
    *true_thin_share = 0;
    for (int i = 0; i < program->branches; i++) {
        if (seen[i] > 0)
            evidence_add(&evidence, seen[i] * SCALE, SCALE);
        if (seen[i] < TRUSTED_OBSERVATIONS)
            *true_thin_share += program->cumulative[i] - (i ? program->cumulative[i - 1] : 0);
    }
    return adequacy_of(&evidence, 1);
}

static void the_estimate_is_near_the_truth(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    for (int round = 0; round < 60; round++) {
        Program program = {0};
        make_program(&program, dice);
        int samples = g_rand_int_range(dice, 60, 1500);
        double truth = 0;
        Adequacy adequacy = sample(&program, dice, samples, &truth);
        assert_between(adequacy.thin_share, 0.5 * truth - 0.01, 1.3 * truth + 5.0 / samples);
        assert_true(adequacy.is_useful);
        assert_true(!adequacy.is_enough || truth < 2 * MOST_THIN_SHARE);
    }
}

static void following_the_advice_ends_in_a_few_rounds(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(2);
    for (int round = 0; round < 20; round++) {
        Program program = {0};
        make_program(&program, dice);
        int samples = 20, recordings = 1;
        double truth = 0;
        for (Adequacy adequacy; !(adequacy = sample(&program, dice, samples, &truth)).is_enough;) {
            assert_near(adequacy.more_cpu_seconds, (adequacy.factor - 1) * samples, 1e-9);
            samples = (int)ceil(samples * adequacy.factor);
            assert_between(++recordings, 2, 4);
        }
        assert_false(sample(&program, dice, samples / 5, &truth).is_enough);
    }
}

static Evidence one_loop(uint64_t samples, double weight)
{
    Evidence evidence = {.samples = samples};
    evidence_add(&evidence, weight, 1);
    return evidence;
}

static void many_observations_do_not_make_up_for_few_samples(void **state G_GNUC_UNUSED)
{
    Evidence loop = one_loop(2, 1e6);
    assert_false(adequacy_of(&loop, 1).is_useful);
    loop.samples = 40;
    assert_true(adequacy_of(&loop, 1).is_useful && !adequacy_of(&loop, 1).is_enough);
    loop = one_loop(1, 3);
    loop.is_exact = true;
    assert_true(adequacy_of(&loop, 1).is_useful && adequacy_of(&loop, 1).is_enough);
    assert_false(adequacy_of(NULL, 0).is_enough);
}

static void modules_are_judged_by_their_weight(void **state G_GNUC_UNUSED)
{
    Evidence whole = one_loop(100, 1e6), parts[] = {one_loop(60, 6e5), one_loop(40, 4e5)};
    assert_near(adequacy_of(parts, 2).thin_share, adequacy_of(&whole, 1).thin_share, 1e-9);
    assert_true(adequacy_of((Evidence[]){one_loop(1000, 1e6), one_loop(2, 2e3)}, 2).is_enough);
    assert_false(adequacy_of((Evidence[]){one_loop(1000, 1e6), one_loop(2, 1e6)}, 2).is_enough);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_estimate_is_near_the_truth),
        cmocka_unit_test(following_the_advice_ends_in_a_few_rounds),
        cmocka_unit_test(many_observations_do_not_make_up_for_few_samples),
        cmocka_unit_test(modules_are_judged_by_their_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
