/* Retention under a wall clock that jumps, against the true times that the test keeps. */
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "db/loops.h"
#include "db/sql.h"
#include "tests/support/loop_runs.h"
#include "tests/support/numbered_batches.h"
#include "tests/support/toolchain.h"

#define MAX_AGE_NS (5 * DAY_NS)

static int64_t true_ns = MONDAY_NS, booted_ns = MONDAY_NS, wrong_by_ns;

int clock_gettime(clockid_t clock, struct timespec *time) /* NOLINT(readability-inconsistent-*) */
{
    if (clock != CLOCK_REALTIME && clock != CLOCK_BOOTTIME)
        return (int)syscall(SYS_clock_gettime, clock, time);
    *time = clock_timespec(clock == CLOCK_REALTIME ? true_ns + wrong_by_ns : true_ns - booted_ns);
    return 0;
}

static void reboot(Store *store, int64_t off_ns)
{
    booted_ns = true_ns += off_ns;
    sql_script(store, "UPDATE clock SET boot = 'earlier'");
}

/* Its id is its true time. */
static void record_now(Store *store, uint32_t number)
{
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, true_ns);
    add_numbered(store, id, "host", true_ns + wrong_by_ns, number);
}

static void set_clock_at_random(GRand *random)
{
    static const int64_t errors[] = {0,
                                     0,
                                     3 * HOUR_NS,
                                     -3 * HOUR_NS,
                                     -DAY_NS,
                                     60 * DAY_NS,
                                     -60 * DAY_NS,
                                     9000 * DAY_NS,
                                     -9000 * DAY_NS};
    wrong_by_ns = errors[g_rand_int_range(random, 0, G_N_ELEMENTS(errors))];
}

static void assert_no_early_roll_up(Store *store)
{
    sqlite3_stmt *row =
        sql_query(store, "SELECT min(uuid + 0), max(uuid + 0) FROM rolled_up GROUP BY segment");
    while (sql_next(store, row)) {
        int64_t first = sql_int(row, 0), last = sql_int(row, 1);
        assert_true(true_ns - last >= (last - first > 2 * HOUR_NS ? 2 * DAY_NS : HOUR_NS));
    }
}

static void live_history(uint32_t seed, bool reboots)
{
    shell("rm -f history.db*");
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(Store) store = must_open_store("history.db", STORE_WRITE);
    int64_t times[120];
    uint32_t removed = 0, rolled_up = 0;
    for (uint32_t number = 0; number < G_N_ELEMENTS(times); number++) {
        if (reboots && g_rand_int(random) % 16 == 0)
            reboot(store, g_rand_int_range(random, 0, 48) * HOUR_NS);
        true_ns += g_rand_int_range(random, 1, 5) * (number % 8 ? HOUR_NS / 8 : DAY_NS / 3);
        if (g_rand_int(random) % 6 == 0)
            set_clock_at_random(random);
        times[number] = true_ns;
        record_now(store, number);
        if (g_rand_int(random) % 12 == 0)
            set_clock_at_random(random);
        Maintenance done = must_maintain(store, (Retention){.max_age_ns = MAX_AGE_NS}, NULL, 0);
        removed += done.removed;
        rolled_up += done.rolled_up;
        assert_no_early_roll_up(store);
        BatchCounts numbers = read_batches("history.db");
        for (uint32_t i = 0; i <= number; i++) {
            assert_true(numbers.counts[i] == 1 || true_ns - times[i] > MAX_AGE_NS);
            /* A roll-up goes with its youngest part. */
            assert_true(reboots || !numbers.counts[i] ||
                        true_ns - times[i] < MAX_AGE_NS + 2 * DAY_NS);
        }
    }
    assert_true(removed > 0 && rolled_up > 0);
}

static void age_follows_true_time(void **state G_GNUC_UNUSED)
{
    for (uint32_t seed = 0; seed < 2; seed++)
        live_history(seed, seed % 2);
}

static void a_host_that_starts_daily_counts_its_uptime(void **state G_GNUC_UNUSED)
{
    wrong_by_ns = 0;
    g_autoptr(Store) store = must_open_store("daily.db", STORE_WRITE);
    record_now(store, 0);
    for (int day = 1; day <= 11; day++) {
        reboot(store, DAY_NS / 2);
        true_ns += DAY_NS / 2;
        Maintenance done = must_maintain(store, (Retention){.max_age_ns = MAX_AGE_NS}, NULL, 0);
        assert_int_equal(done.removed, day == 11);
        assert_int_equal(done.kept, day > 5 && day < 11);
    }
}

static void another_hosts_uptime_is_no_evidence(void **state G_GNUC_UNUSED)
{
    wrong_by_ns = 0;
    g_autoptr(Store) store = must_open_store("moved.db", STORE_WRITE);
    record_now(store, 0);
    sql_script(store, "UPDATE clock SET boot = 'other', host = 'other'");
    booted_ns -= 100 * DAY_NS;
    wrong_by_ns = 60 * DAY_NS;
    assert_int_equal(must_maintain(store, (Retention){.max_age_ns = 1}, NULL, 0).removed, 0);
}

static void size_takes_the_truly_oldest(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(Store) store = must_open_store("size.db", STORE_WRITE);
    for (uint32_t number = 0; number < 400; number++, true_ns += NS_PER_SECOND) {
        if (number % 100 == 99)
            reboot(store, NS_PER_SECOND);
        if (number % 10 == 0)
            set_clock_at_random(random);
        record_now(store, number);
    }
    uint64_t bytes = sql_run(store, "PRAGMA page_count") * 4096;
    uint32_t removed = must_maintain(store, (Retention){.max_bytes = bytes}, NULL, 0).removed;
    assert_in_range(removed, 40, 360);
    BatchCounts numbers = read_batches("size.db");
    for (uint32_t number = 0; number < 400; number++)
        assert_int_equal(numbers.counts[number], number >= removed);
}

static void a_merge_keeps_ages_and_order(void **state G_GNUC_UNUSED)
{
    static const char *const names[] = {"ahead.db", "first.db", "second.db"};
    for (uint32_t i = 0; i < G_N_ELEMENTS(names); i++, true_ns += DAY_NS) {
        wrong_by_ns = i == 0 ? 60 * DAY_NS : 0;
        g_autoptr(Store) store = must_open_store(names[i], STORE_WRITE);
        record_now(store, i);
    }
    for (size_t i = G_N_ELEMENTS(names); i-- > 0;)
        must_merge("centre.db", names[i]);
    g_autoptr(Store) store = must_open_store("centre.db", STORE_WRITE);
    assert_true(sql_run(store,
                        "SELECT (SELECT group_concat(id) FROM (SELECT id FROM segment ORDER BY"
                        " order_ns)) = '3,2,1'"));
    Retention retention = {.max_age_ns = DAY_NS + 1};
    assert_int_equal(must_maintain(store, retention, NULL, 0).removed, 2);
    assert_int_equal(read_batches("centre.db").counts[2], 1);
}

static void run_version(Store *store, const char *hash)
{
    g_auto(RunEvidence) evidence = {loops_new(), g_array_new(FALSE, FALSE, sizeof(SourceVersion))};
    g_ptr_array_add(evidence.loops, loop_new((LoopId){{"a.c", 1, 1}, hash}));
    int64_t now = true_ns + wrong_by_ns;
    LoopRun run = {hash, 0, 1, "host", "tags", now, now, .processes = 1};
    assert_true(store_add_loop_run(store, &run, &evidence, &(bool){0}, NULL));
    true_ns += HOUR_NS;
}

static void the_version_that_truly_ran_last_stays(void **state G_GNUC_UNUSED)
{
    g_autoptr(Store) store = must_open_store("loops.db", STORE_WRITE);
    wrong_by_ns = 60 * DAY_NS;
    run_version(store, "old");
    wrong_by_ns = -60 * DAY_NS;
    run_version(store, "new");
    Snapshot *snapshot = snapshot_open(store, NULL, NULL);
    g_autoptr(GArray) versions = snapshot_source_versions(snapshot, NULL);
    snapshot_close(snapshot);
    assert_string_equal(g_array_index(versions, SourceVersion, 1).hash, "new");

    wrong_by_ns = 900 * DAY_NS;
    Retention retention = {.max_age_ns = MAX_AGE_NS};
    assert_int_equal(must_maintain(store, retention, NULL, 0).removed_loop_runs, 0);
    true_ns += MAX_AGE_NS;
    assert_int_equal(must_maintain(store, retention, NULL, 0).removed_loop_runs, 1);
    assert_true(sql_run(store, "SELECT 1 FROM loop_run WHERE uuid = 'new'"));
}

static void a_file_ages_until_it_changes(void **state G_GNUC_UNUSED)
{
    g_autoptr(Store) store = must_open_store("files.db", STORE_WRITE);
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(AgedFile));
    g_array_append_vals(files, (AgedFile[]){{"same", 0, 0}, {"changes", 0, 0}}, 2);
    AgedFile *file = (AgedFile *)files->data;
    for (int day = 0; day < 3; day++, true_ns += DAY_NS, file[1].modified_ns++) {
        wrong_by_ns = day % 2 * 60 * DAY_NS;
        assert_true(store_age_files(store, files, NULL));
        assert_int_equal(file[0].age_ns, day * DAY_NS);
        assert_int_equal(file[1].age_ns, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(age_follows_true_time),
        cmocka_unit_test(a_host_that_starts_daily_counts_its_uptime),
        cmocka_unit_test(another_hosts_uptime_is_no_evidence),
        cmocka_unit_test(size_takes_the_truly_oldest),
        cmocka_unit_test(a_merge_keeps_ages_and_order),
        cmocka_unit_test(the_version_that_truly_ran_last_stays),
        cmocka_unit_test(a_file_ages_until_it_changes),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
