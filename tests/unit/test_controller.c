/* The controller against a simulated program, whose true overhead the simulation adds up itself. */
#include <glib.h>

#include "collector/lookahead/control.h"
#include "collector/lookahead/controller.h"
#include "tests/support/toolchain.h"

typedef struct {
    double threads; /* running at once */
    double switches_per_second;
    double share_of_time_used;
} Workload;

static const TimerCosts costs = {.tick_ns = 18000, .switch_ns = 7000, .paused_switch_ns = 60};

typedef struct {
    double overhead, duty, weighted_share;
} Result;

static Result simulate(double overhead, Workload load)
{
    double period_ns = controller_period_ns(overhead, costs.tick_ns);
    Controller controller = controller_start(overhead, period_ns, costs);
    double cpu_ns = 0, stolen_ns = 0, weighted_ns = 0, pause_ns = 0;
    while (cpu_ns < 200e9 * load.threads) {
        Activity activity = {.wall_ns = controller_interval_ns(&controller), pause_ns};
        activity.cpu_ns = activity.wall_ns * load.threads;
        activity.samples = activity.cpu_ns / period_ns;
        activity.switches = activity.cpu_ns / 1e9 * load.switches_per_second;
        activity.run_ns = activity.samples * SAMPLE_TIME_LIMIT_NS * load.share_of_time_used;
        stolen_ns += activity.run_ns + activity.samples * costs.tick_ns +
                     activity.switches * costs.switch_ns;
        weighted_ns += activity.samples * period_ns / controller.duty;
        pause_ns = controller_update(&controller, &activity);
        stolen_ns +=
            pause_ns * load.threads / 1e9 * load.switches_per_second * costs.paused_switch_ns;
        cpu_ns += activity.cpu_ns + pause_ns * load.threads;
    }
    return (Result){stolen_ns / (cpu_ns - stolen_ns), controller.duty, weighted_ns / cpu_ns};
}

static void any_workload_pays_what_was_asked(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 300; i++) {
        double asked = (const double[]){0.005, 0.01, 0.05, 0.2}[i % 4];
        Workload load = {
            .threads = g_rand_double_range(random, 0.1, 16),
            .switches_per_second = i % 3 ? g_rand_double_range(random, 0, 50000) : 0,
            .share_of_time_used = g_rand_double_range(random, 0.9, 1.15),
        };
        Result result = simulate(asked, load);
        assert_in_range(1000 * result.overhead / asked, 850, 1010);
        assert_in_range(1000 * result.weighted_share, 900, 1010);
    }
}

static void full_samples_alone_cause_no_pause(void **state G_GNUC_UNUSED)
{
    assert_true(simulate(0.05, (Workload){1, 0, 1.03}).duty == 1);
}

static void sampling_goes_on_where_a_paused_timer_takes_the_whole_share(void **state G_GNUC_UNUSED)
{
    Result result = simulate(0.005, (Workload){1, 100000, 1});
    assert_in_range(1e4 * result.overhead, 65, 75); /* 0.6%, and a quarter of 0.5% */
}

static void a_pause_in_which_the_program_slept_repays_nothing(void **state G_GNUC_UNUSED)
{
    Controller controller = controller_start(0.05, 2e6, costs);
    Activity burst = {.wall_ns = 1e7, .cpu_ns = 1e7, .switches = 500};
    double first_ns = controller_update(&controller, &burst);
    controller_update(&controller, &(Activity){.wall_ns = 1e7, .paused_ns = first_ns});
    assert_true(first_ns > 0 && controller_update(&controller, &burst) > 1.9 * first_ns);
}

static void an_idle_program_is_not_paused(void **state G_GNUC_UNUSED)
{
    Controller controller = controller_start(0.01, 5e6, costs);
    assert_true(controller_update(&controller, &(Activity){.wall_ns = 1e8}) == 0);
    assert_true(controller.duty == 1);
}

static void bursts_begin_where_paused_timers_take_a_third_of_the_share(void **state G_GNUC_UNUSED)
{
    Controller steady = controller_start(0.01, 1e7, (TimerCosts){.paused_switch_ns = 1000});
    Activity often = {.cpu_ns = 1e9, .switches = 3400}, less = {.cpu_ns = 1e9, .switches = 3200};
    assert_true(controller_wants_bursts(&steady, &often, false));
    assert_false(controller_wants_bursts(&steady, &less, false));
    assert_true(controller_wants_bursts(&steady, &less, true));
    assert_false(controller_wants_bursts(&steady, &(Activity){.cpu_ns = 1e5, .switches = 9}, true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_workload_pays_what_was_asked),
        cmocka_unit_test(full_samples_alone_cause_no_pause),
        cmocka_unit_test(sampling_goes_on_where_a_paused_timer_takes_the_whole_share),
        cmocka_unit_test(a_pause_in_which_the_program_slept_repays_nothing),
        cmocka_unit_test(an_idle_program_is_not_paused),
        cmocka_unit_test(bursts_begin_where_paused_timers_take_a_third_of_the_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
