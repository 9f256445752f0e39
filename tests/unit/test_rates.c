/* Look-ahead's rates, on a simulated machine that adds up by itself what each task pays. */
#include <glib.h>

#include "base/counter.h"
#include "collector/lookahead/rates.h"
#include "tests/support/toolchain.h"

#define BUDGET 0.01
#define TICK_NS 8e3
#define UPDATE_NS 4e8

enum {
    TARGETS = 2,
    UPDATES = 500,
};

typedef struct {
    double cores, user_share, sample_ns, forks_share;
    double cpu_ns, paid_ns, sampled_ns, weighed_ns; /* results */
} Task;

typedef struct {
    Task targets[TARGETS], others;
    double rate_scale;
    double lag; /* the share by which the timers are slower than was asked */
    uint64_t counters[COUNTER_COUNT];
    Pace pace; /* the last */
} Host;

static int ticks_of(Task *task, double period_ns, GRand *random)
{
    int ticks = (int)(task->cores * UPDATE_NS / period_ns + g_rand_double(random));
    task->cpu_ns += task->cores * UPDATE_NS;
    task->paid_ns += ticks * TICK_NS;
    return ticks;
}

static void run_target(Task *task, Account *account, double period_ns, GRand *random)
{
    double forks_ns = task->forks_share * task->cores * UPDATE_NS;
    account->forks_ns += (uint64_t)forks_ns;
    task->paid_ns += forks_ns;
    for (int ticks = ticks_of(task, period_ns, random); ticks > 0; ticks--) {
        account->ticks++;
        account->cpu_ns += (uint64_t)period_ns;
        if ((uint64_t)g_rand_int_range(random, 0, CHANCES) < account->skipped)
            continue;
        account->admitted++;
        if (g_rand_double(random) >= task->user_share)
            continue;
        account->run_ns += (uint64_t)task->sample_ns;
        task->paid_ns += task->sample_ns;
        task->sampled_ns += task->sample_ns;
        task->weighed_ns += period_ns * CHANCES / (double)(CHANCES - account->skipped);
    }
}

static void simulate(Host *host)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree Account *accounts = g_new0(Account, ACCOUNTS);
    Rates *rates = rates_new(accounts, BUDGET, TICK_NS);
    uint64_t other_ticks = 0;
    for (int update = 0; update < UPDATES; update++) {
        rates_charge(rates, other_ticks, host->rate_scale ?: 1, host->counters);
        host->pace = rates_wanted_pace(rates);
        double period_ns = host->pace.period_ns * (1 + host->lag);
        rates_admit(rates, period_ns);
        other_ticks += ticks_of(&host->others, period_ns, random);
        for (int i = 0; i < TARGETS; i++)
            run_target(&host->targets[i], &accounts[i], period_ns, random);
    }
    rates_free(rates);
}

static double percent_of_budget(const Task *task)
{
    return 100 * task->paid_ns / (task->cpu_ns - task->paid_ns) / BUDGET;
}

static double weight_percent(const Task *task)
{
    return 100 * task->weighed_ns / (task->cpu_ns * task->user_share);
}

static Task random_task(GRand *random)
{
    return (Task){.cores = g_rand_double_range(random, 0.5, 4),
                  .user_share = g_rand_double_range(random, 0.2, 1),
                  .sample_ns = g_rand_double_range(random, 1e4, 1e5)};
}

static void nobody_pays_too_much_and_weights_are_true(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 30; round++) {
        Host host = {.targets = {random_task(random), random_task(random)},
                     .others.cores = g_rand_double_range(random, 0.1, 16)};
        simulate(&host);
        assert_in_range(percent_of_budget(&host.others), 1, 68);
        for (int i = 0; i < TARGETS; i++) {
            assert_in_range(percent_of_budget(&host.targets[i]), 1, 102);
            assert_in_range(weight_percent(&host.targets[i]), 95, 105);
        }
        double counted = (double)host.counters[COUNTER_OTHER_OVERHEAD_NS];
        assert_in_range(100 * counted / host.others.paid_ns, 98, 100);
    }
}

static void a_server_with_short_samples_spends_its_budget(void **state G_GNUC_UNUSED)
{
    Host host = {.targets = {{1, 0.3, 3e4}}, .others.cores = 1};
    simulate(&host);
    assert_in_range(percent_of_budget(&host.targets[0]), 96, 102);
    assert_true(host.counters[COUNTER_HELD_BACK_NS] < 0.02 * host.targets[0].paid_ns);
}

static void a_server_spends_its_budget_beside_busier_tasks(void **state G_GNUC_UNUSED)
{
    Host host = {.targets = {{0.4, 0.3, 3e4}}, .others.cores = 1.6};
    simulate(&host);
    assert_in_range(percent_of_budget(&host.targets[0]), 96, 102);
}

static void a_target_in_the_kernel_costs_others_two_thirds_at_most(void **state G_GNUC_UNUSED)
{
    Host host = {.targets = {{1, 0.01, 3e4}}, .others.cores = 1};
    simulate(&host);
    assert_in_range(percent_of_budget(&host.others), 64, 68);
}

static void others_together_pay_four_times_the_targets_budget_at_most(void **state G_GNUC_UNUSED)
{
    Host host = {.targets = {{1, 0.3, 3e4}, {1, 0.3, 3e4}}, .others.cores = 30};
    simulate(&host);
    double budget_ns = BUDGET * (host.targets[0].cpu_ns + host.targets[1].cpu_ns);
    assert_in_range(100 * host.others.paid_ns / budget_ns, 390, 405);
}

static void a_server_leaves_another_target_most_of_its_samples(void **state G_GNUC_UNUSED)
{
    Host host = {.targets = {{1.1, 0.1, 3e4}, {1, 1, 9e4}}};
    simulate(&host);
    assert_in_range(percent_of_budget(&host.targets[0]), 50, 102);
    assert_in_range(100 * host.targets[1].sampled_ns / host.targets[1].paid_ns, 50, 100);
}

static void bursts_are_longer_where_few_ticks_give_a_sample(void **state G_GNUC_UNUSED)
{
    Host batch = {.targets = {{1, 1, 9e4}}}, server = {.targets = {{1, 0.3, 6e4}}};
    simulate(&batch);
    simulate(&server);
    assert_int_equal(batch.pace.longest_burst, 8);
    assert_int_equal(server.pace.longest_burst, 32);
}

static void timers_that_lag_are_not_blamed_on_other_tasks(void **state G_GNUC_UNUSED)
{
    Host host = {.targets = {{1, 0.3, 3e4}}, .others.cores = 1, .lag = 0.2};
    simulate(&host);
    assert_in_range(percent_of_budget(&host.targets[0]), 80, 92);
    assert_true(host.counters[COUNTER_HELD_BACK_NS] < 0.02 * host.targets[0].paid_ns);
}

static void forks_come_out_of_the_budget(void **state G_GNUC_UNUSED)
{
    Host host = {.targets = {{1, 0.3, 9e4, .forks_share = 0.6 * BUDGET}}};
    simulate(&host);
    assert_in_range(percent_of_budget(&host.targets[0]), 96, 102);
}

static void forks_beyond_the_budget_leave_some_samples(void **state G_GNUC_UNUSED)
{
    Host host = {.targets = {{1, 1, 9e4, .forks_share = 3 * BUDGET}}};
    simulate(&host);
    const Task *target = &host.targets[0];
    assert_in_range(100 * target->sampled_ns / (BUDGET * target->cpu_ns), 8, 15);
    assert_in_range(weight_percent(target), 95, 105);
    assert_in_range(100 * (double)host.counters[COUNTER_OVERHEAD_NS] / target->paid_ns, 98, 100);
}

static void what_a_crowded_host_holds_back_is_counted(void **state G_GNUC_UNUSED)
{
    Host host = {.targets = {{1, 0.3, 3e4}}, .others.cores = 100};
    simulate(&host);
    const Task *server = &host.targets[0];
    assert_in_range(percent_of_budget(server), 15, 25);
    double explained_ns = server->paid_ns + (double)host.counters[COUNTER_HELD_BACK_NS];
    assert_in_range(100 * explained_ns / (BUDGET * server->cpu_ns), 95, 102);
}

static void the_rate_scale_lowers_the_cost_but_not_the_weight(void **state G_GNUC_UNUSED)
{
    Host host = {.targets = {{4, 1, 9e4}}, .rate_scale = 0.25};
    simulate(&host);
    assert_in_range(percent_of_budget(&host.targets[0]), 23, 26);
    assert_in_range(weight_percent(&host.targets[0]), 97, 103);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nobody_pays_too_much_and_weights_are_true),
        cmocka_unit_test(a_server_with_short_samples_spends_its_budget),
        cmocka_unit_test(a_server_spends_its_budget_beside_busier_tasks),
        cmocka_unit_test(a_target_in_the_kernel_costs_others_two_thirds_at_most),
        cmocka_unit_test(others_together_pay_four_times_the_targets_budget_at_most),
        cmocka_unit_test(a_server_leaves_another_target_most_of_its_samples),
        cmocka_unit_test(bursts_are_longer_where_few_ticks_give_a_sample),
        cmocka_unit_test(timers_that_lag_are_not_blamed_on_other_tasks),
        cmocka_unit_test(forks_come_out_of_the_budget),
        cmocka_unit_test(forks_beyond_the_budget_leave_some_samples),
        cmocka_unit_test(what_a_crowded_host_holds_back_is_counted),
        cmocka_unit_test(the_rate_scale_lowers_the_cost_but_not_the_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
