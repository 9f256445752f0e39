#include "base/clock.h"
#include "collector/lookahead/calibration.h"
#include "tests/support/toolchain.h"

static void add(Calibration *calibration, int count, int64_t tick_ns)
{
    for (int i = 0; i < count; i++)
        calibration_add(calibration, tick_ns, 0);
}

static void slow_ticks_count(void **state G_GNUC_UNUSED)
{
    Calibration calibration = {0};
    add(&calibration, 6, 12000);
    add(&calibration, 2, 20000);
    assert_int_equal(calibration.tick_ns, 14000);
}

static void turns_of_other_tasks_count_little(void **state G_GNUC_UNUSED)
{
    Calibration calibration = {0};
    add(&calibration, 4, 3 * NS_PER_MS);
    add(&calibration, 4, 12000);
    assert_int_equal(calibration.tick_ns, 18000);
}

static void a_bad_start_is_forgotten(void **state G_GNUC_UNUSED)
{
    Calibration calibration = {0};
    add(&calibration, 8, 52000);
    add(&calibration, CALIBRATION_TICKS, 12000);
    assert_int_equal(calibration.tick_ns, 12000);
}

static void pauses_grow_to_ten_seconds(void **state G_GNUC_UNUSED)
{
    Calibration calibration = {0};
    calibration_add(&calibration, 12000, NS_PER_DAY);
    calibration_add(&calibration, 12000, NS_PER_DAY + 40 * NS_PER_MS);
    assert_int_equal(calibration.due_ns, NS_PER_DAY + 60 * NS_PER_MS);
    calibration_add(&calibration, 12000, 2 * NS_PER_DAY);
    assert_int_equal(calibration.due_ns, 2 * NS_PER_DAY + 10 * NS_PER_SECOND);
}

static void it_measures_only_when_that_is_due(void **state G_GNUC_UNUSED)
{
    Calibration calibration = {0};
    assert_true(calibration_update(&calibration, NULL));
    assert_true(calibration.tick_ns > 0);
    size_t count = calibration.count;
    calibration.due_ns = INT64_MAX;
    assert_true(calibration_update(&calibration, NULL));
    assert_int_equal(calibration.count, count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slow_ticks_count),
        cmocka_unit_test(turns_of_other_tasks_count_little),
        cmocka_unit_test(a_bad_start_is_forgotten),
        cmocka_unit_test(pauses_grow_to_ten_seconds),
        cmocka_unit_test(it_measures_only_when_that_is_due),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
