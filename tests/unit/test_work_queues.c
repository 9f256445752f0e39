#include "recorder/deps/work_queues.h"
#include "tests/support/toolchain.h"

enum {
    TASKS = 40,
    WORKERS = 5,
};

/* The estimates are useless here, and still Graham's bound holds, as it must if nobody idles. */
static void every_task_runs_once_and_nobody_idles(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 200; trial++) {
        uint64_t costs[TASKS], clocks[WORKERS] = {0}, total = 0, longest = 0, taken = 0;
        unsigned tasks = g_rand_int_range(random, 1, TASKS + 1), task = 0;
        for (unsigned i = 0; i < tasks; i++)
            costs[i] = i ? costs[i - 1] / g_rand_int_range(random, 1, 3) : 1000000;
        g_autoptr(WorkQueues) queues = work_queues_new(costs, tasks, WORKERS);
        for (unsigned idle = 0; work_queues_take(queues, idle, &task);) {
            assert_false(taken >> task & 1);
            taken |= UINT64_C(1) << task;
            uint64_t length = g_rand_int_range(random, 1, 100);
            clocks[idle] += length;
            total += length;
            longest = MAX(longest, length);
            for (unsigned i = 0; i < WORKERS; i++)
                idle = clocks[i] < clocks[idle] ? i : idle;
        }
        assert_int_equal(taken, (UINT64_C(1) << tasks) - 1);
        for (unsigned i = 0; i < WORKERS; i++)
            assert_true(clocks[i] <= total / WORKERS + longest);
    }
}

static void a_worker_steals_only_when_its_own_are_done(void **state G_GNUC_UNUSED)
{
    static const uint64_t costs[] = {9, 5, 4, 3, 2};
    g_autoptr(WorkQueues) queues = work_queues_new(costs, G_N_ELEMENTS(costs), 2);
    static const unsigned expected[] = {0, 3, 1, 2, 4};
    for (unsigned i = 0, task = 0; i < G_N_ELEMENTS(expected); i++) {
        assert_true(work_queues_take(queues, 0, &task));
        assert_int_equal(task, expected[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_task_runs_once_and_nobody_idles),
        cmocka_unit_test(a_worker_steals_only_when_its_own_are_done),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
