/* Roll-up keeps every figure, and retention keeps the newest within the limits. */
#include <signal.h>
#include <sys/wait.h>

#include "db/drafts.h"
#include "db/path_chunks.h"
#include "tests/support/numbered_batches.h"
#include "tests/support/toolchain.h"

static const Retention keep_all;

static void add_windows(Store *store, uint32_t count, int64_t interval_ns)
{
    for (uint32_t i = 0; i < count; i++) {
        g_autofree char *id = g_strdup_printf("w%u", i);
        add_numbered(store, id, "host", MONDAY_NS + i * interval_ns, i);
    }
}

static int64_t number_of(Store *store, const char *text)
{
    return sql_run(store, text);
}

static void old_windows_become_hours_days_and_weeks(void **state G_GNUC_UNUSED)
{
    g_autoptr(Store) store = must_open_store("schedule.db", STORE_WRITE);
    add_windows(store, 8 * 48, HOUR_NS / 2);
    BatchCounts before = read_batches("schedule.db");
    static const struct {
        int64_t after_ns;
        uint32_t segments;
    } steps[] = {{2 * HOUR_NS - 1, 8 * 48}, {2 * HOUR_NS, 8 * 48 - 1}, {3 * DAY_NS, 1 + 47 + 242},
                 {9 * DAY_NS, 7 + 24},      {21 * DAY_NS - 1, 8},      {21 * DAY_NS, 2}};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        must_maintain(store, keep_all, NULL, MONDAY_NS + steps[i].after_ns);
        BatchCounts after = read_batches("schedule.db");
        assert_int_equal(after.segments, steps[i].segments);
        assert_memory_equal(after.counts, before.counts, sizeof before.counts);
        assert_int_equal(
            must_maintain(store, keep_all, NULL, MONDAY_NS + steps[i].after_ns).rolled_up, 0);
    }
    assert_int_equal(number_of(store, "SELECT count(*) FROM rolled_up"), 8 * 48);
}

static void what_must_stay_apart_does(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_mixed_program(100);
    g_autoptr(Batch) samples = random_batch(toy, 3, 10), run = toy_batch(toy, "toy");
    batch_add_steps(run, toy, 0, 10, 1, 1);
    g_autoptr(Store) store = must_open_store("apart.db", STORE_WRITE);
    add_numbered(store, "knows mispredicts", "a", MONDAY_NS, 0);
    const Segment segments[] = {
        {"plain", "a", "lbr", WEIGHTING_COUNT, MONDAY_NS, MONDAY_NS},
        {"open", "a", "lbr", WEIGHTING_COUNT, MONDAY_NS, MONDAY_NS},
        {"00000000-0000-8000-9000-000000000000", "a", "lbr", WEIGHTING_COUNT, MONDAY_NS, MONDAY_NS},
        {"long", "a", "lbr", WEIGHTING_COUNT, MONDAY_NS, MONDAY_NS + 8 * DAY_NS},
        {"source", "a", "bts", WEIGHTING_COUNT, MONDAY_NS, MONDAY_NS},
        {"weighting", "a", "lbr", WEIGHTING_TIME, MONDAY_NS, MONDAY_NS},
        {"host", "b", "lbr", WEIGHTING_COUNT, MONDAY_NS, MONDAY_NS},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(segments); i++)
        must_add(store, &segments[i], samples);
    must_add(store, &(Segment){"run", "a", "lbr", WEIGHTING_COUNT, MONDAY_NS, MONDAY_NS}, run);
    int64_t now = MONDAY_NS + 100 * DAY_NS;
    assert_int_equal(must_maintain(store, keep_all, "open", now).rolled_up, 0);
    assert_int_equal(must_maintain(store, (Retention){.sum_hosts = true}, "open", now).rolled_up,
                     2);
    assert_int_equal(number_of(store, "SELECT recordings FROM segment WHERE host = '*'"), 2);
}

static void a_roll_up_past_the_bound_reads_like_its_inputs(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_mixed_program(20000);
    g_autoptr(Store) store = must_open_store("bound.db", STORE_WRITE);
    for (int i = 0; i < 3; i++) {
        g_autoptr(Batch) batch = random_batch(toy, 2500, 1000);
        must_add(store, TOY_SEGMENT(((char[]){'a' + i, 0})), batch);
    }
    Contents before = must_read("bound.db");
    assert_int_equal(must_maintain(store, keep_all, NULL, MONDAY_NS).rolled_up, 3);
    Contents after = must_read("bound.db");
    assert_in_range(after.steps, MAX_KEPT_STEPS / 2, MAX_KEPT_STEPS);
    assert_int_equal(number_of(store, "SELECT sum(step_count) FROM path_chunk"), after.steps);
    assert_int_equal(after.digest, before.digest);
    assert_true(after.tallied == before.tallied);
    assert_true(fabs(after.sampled / after.tallied - 1) < 1e-9);
}

static void a_recording_goes_on_after_its_roll_up(void **state G_GNUC_UNUSED)
{
    g_autoptr(Store) store = must_open_store("on.db", STORE_WRITE);
    add_windows(store, 2, 1);
    for (uint32_t number = 2; number < 5; number++) {
        assert_int_equal(must_maintain(store, keep_all, NULL, MONDAY_NS + DAY_NS).rolled_up, 2);
        add_numbered(store, "w0", "host", MONDAY_NS, number);
        must_merge("on-copy.db", "on.db");
        assert_int_equal(read_batches("on-copy.db").total, number + 1);
    }
    DraftOutcome outcome = DRAFT_ADDED;
    add_numbered(store, "draft", "host", MONDAY_NS, 1);
    assert_true(store_finish_draft(store, "draft", "w1", 0, &outcome, NULL));
    assert_int_equal(outcome, DRAFT_DISCARDED);
    assert_int_equal(read_batches("on.db").total, 5);
}

static void age_removes_segments_and_all_that_only_they_used(void **state G_GNUC_UNUSED)
{
    g_autoptr(Store) store = must_open_store("age.db", STORE_WRITE);
    add_windows(store, 300, HOUR_NS);
    Retention retention = {.max_age_ns = HOUR_NS};
    assert_int_equal(must_maintain(store, retention, "w2", MONDAY_NS + 300 * HOUR_NS).removed, 298);
    BatchCounts numbers = read_batches("age.db");
    assert_true(numbers.total == 2 && numbers.counts[2] && numbers.counts[299]);
    assert_int_equal(number_of(store, "SELECT count(*) FROM module"), 1);
    assert_int_equal(number_of(store, "SELECT sum(count) FROM key_chunk WHERE NOT of_ranges"), 2);
    assert_int_equal(number_of(store, "SELECT sum(count) FROM key_chunk WHERE of_ranges"), 2);
    assert_int_equal(number_of(store, "SELECT count(*) FROM name WHERE text = 'f0'"), 0);
    assert_int_equal(number_of(store, "SELECT count(*) FROM pragma_foreign_key_check"), 0);

    add_windows(store, 2, HOUR_NS);
    add_numbered(store, "new", "host", MONDAY_NS, 1000);
    assert_int_equal(read_batches("age.db").total, 5);
    assert_int_equal(
        number_of(store,
                  "SELECT first_id FROM key_chunk WHERE NOT of_ranges ORDER BY rowid DESC LIMIT 1"),
        4);
}

/* Much of its size is in the catalog, as when short-lived programs come and go. */
static void add_new_program(Store *store, uint32_t number)
{
    g_autofree char *name = g_strdup_printf("%u", number);
    g_autoptr(Toy) toy = toy_new(number);
    for (uint32_t i = 0; i < 2000; i++)
        toy_branch(toy, 4096 * i + g_rand_int_range(toy->random, 0, 4000), 0, true);
    g_autoptr(Batch) batch = toy_batch(toy, name);
    batch_add_steps(batch, toy, 0, toy->steps->len, 1, 0);
    must_add(store, &(Segment){name, "host", "stop", WEIGHTING_TIME, number, number}, batch);
}

static void size_removes_the_oldest_and_little_more(void **state G_GNUC_UNUSED)
{
    Retention retention = {.max_bytes = 1 << 20};
    g_autoptr(Store) store = must_open_store("size.db", STORE_WRITE);
    uint32_t removed = 0;
    for (uint32_t i = 0; i < 100; i++) {
        add_new_program(store, i);
        removed += must_maintain(store, retention, "0", 0).removed;
        assert_in_range(store_bytes(store), removed ? retention.max_bytes * 0.7 : 0,
                        retention.max_bytes);
    }
    assert_in_range(removed, 1, 90);
    assert_int_equal(must_read("size.db").samples, 100 - removed);
    assert_int_equal(number_of(store, "SELECT min(end_ns) FROM segment WHERE uuid != '0'"),
                     removed + 1);
    must_maintain(store, (Retention){.max_bytes = 1}, "0", 0);
    assert_int_equal(must_read("size.db").samples, 1);
    assert_in_range(store_bytes(store), 1, retention.max_bytes / 5);
    assert_int_equal(number_of(store, "PRAGMA auto_vacuum"), 2);
}

static void a_kill_during_roll_up_changes_no_figure(void **state G_GNUC_UNUSED)
{
    Store *store = must_open_store("killed.db", STORE_WRITE);
    add_windows(store, 600, HOUR_NS / 3);
    store_close(store);
    for (int round = 0; round < 12; round++) {
        pid_t child = fork();
        if (child == 0) {
            store = must_open_store("killed.db", STORE_WRITE);
            for (int64_t day = 0;; day++)
                must_maintain(store, keep_all, NULL, MONDAY_NS + day % 100 * DAY_NS);
        }
        g_usleep(2000 + 3000 * round);
        kill(child, SIGKILL);
        assert_int_equal(waitpid(child, NULL, 0), child);
        assert_int_equal(read_batches("killed.db").total, 600);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_windows_become_hours_days_and_weeks),
        cmocka_unit_test(what_must_stay_apart_does),
        cmocka_unit_test(a_roll_up_past_the_bound_reads_like_its_inputs),
        cmocka_unit_test(a_recording_goes_on_after_its_roll_up),
        cmocka_unit_test(age_removes_segments_and_all_that_only_they_used),
        cmocka_unit_test(size_removes_the_oldest_and_little_more),
        cmocka_unit_test(a_kill_during_roll_up_changes_no_figure),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
