/* A deploy starts from the old build's profile, and moves on to the new one's. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "daemon/build_weights.h"

#define WEEK_NS (7 * NS_PER_DAY)
#define SAMPLES_PER_SECOND 100

static WeighedBuild build_of(const char *family, double cpu_seconds, int64_t age_ns)
{
    return (WeighedBuild){family, SAMPLES_PER_SECOND * cpu_seconds, cpu_seconds, age_ns, 0};
}

static void weigh(WeighedBuild *builds, size_t count)
{
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(list, &builds[i]);
    builds_weigh(list, NS_PER_HOUR, WEEK_NS);
}

/* Counts grow with CPU time. */
static double counts_of(const WeighedBuild *build)
{
    return build->weight * build->cpu_seconds;
}

static double share_of_old(double new_seconds, int64_t age_ns)
{
    WeighedBuild builds[] = {build_of("app", 6e5, age_ns), build_of("app", new_seconds, 0),
                             build_of("lib", 6e5, 0)};
    weigh(builds, G_N_ELEMENTS(builds));
    double app = counts_of(&builds[0]) + counts_of(&builds[1]);
    assert_float_equal(app / counts_of(&builds[2]), 1, 1e-6);
    return counts_of(&builds[0]) / app;
}

static void the_old_build_gives_way_to_samples_and_to_age(void **state G_GNUC_UNUSED)
{
    assert_true(share_of_old(1, NS_PER_HOUR) > 0.99);
    /* In the round of the deploy, both have new samples. */
    WeighedBuild both[] = {build_of("app", 6e5, 0), build_of("app", 1, 0)};
    weigh(both, G_N_ELEMENTS(both));
    assert_true(both[0].weight == 1 && both[1].weight == 1);
    assert_in_range(100 * share_of_old(500, NS_PER_HOUR), 30, 35);
    assert_true(share_of_old(1e4, NS_PER_HOUR) == 0);
    assert_true(share_of_old(1, WEEK_NS + 1) == 0);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 1000; i++) {
        double seconds = g_rand_double_range(random, 1, 5000);
        int64_t age_ns = g_rand_int_range(random, 1, 200) * NS_PER_HOUR;
        assert_true(share_of_old(2 * seconds, age_ns) <= share_of_old(seconds, age_ns));
        assert_true(share_of_old(seconds, 2 * age_ns) <= share_of_old(seconds, age_ns));
    }
}

static void builds_that_run_side_by_side_keep_their_proportions(void **state G_GNUC_UNUSED)
{
    WeighedBuild builds[] = {{"app", 9e6, 1e5, 0, 0},
                             {"app", 1e3, 1e5, NS_PER_SECOND, 0},
                             build_of("gone", 1e5, 2 * WEEK_NS)};
    weigh(builds, G_N_ELEMENTS(builds));
    assert_true(builds[0].weight == builds[1].weight && builds[0].weight > 0);
    assert_true(builds[2].weight == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_old_build_gives_way_to_samples_and_to_age),
        cmocka_unit_test(builds_that_run_side_by_side_keep_their_proportions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
