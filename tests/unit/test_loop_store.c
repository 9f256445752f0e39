#include "db/sql.h"
#include "tests/support/loop_runs.h"
#include "tests/support/numbered_batches.h"
#include "tests/support/toolchain.h"

static void assert_same_runs(const char *left, const char *right)
{
    g_autofree char *a = describe_loop_runs(left), *b = describe_loop_runs(right);
    assert_string_equal(a, b);
}

static int64_t ask(const char *database, const char *question)
{
    g_autoptr(Store) store = must_open_store(database, STORE_WRITE);
    int64_t answer = sql_run(store, question);
    assert_true(sql_check(store, NULL));
    return answer;
}

static void a_run_comes_back_as_it_was(void **state G_GNUC_UNUSED)
{
    for (unsigned seed = 1; seed <= 10; seed++) {
        g_autofree char *id = g_strdup_printf("run %u", seed);
        assert_true(add_random_run("whole.db", id, 0, 1, seed, "aa"));
        g_auto(RunEvidence) evidence = random_evidence(seed, "aa");
        g_autoptr(GString) expected = g_string_new(NULL);
        describe_evidence(expected, &evidence);
        g_autofree char *found = describe_loop_runs("whole.db");
        assert_true(g_str_has_suffix(found, expected->str));
    }
}

static void merging_is_free_of_order_and_repeats(void **state G_GNUC_UNUSED)
{
    add_random_run("a.db", "one", 0, 1, 1, "aa");
    add_random_run("a.db", "sliced", 0, 2, 2, "aa");
    add_random_run("b.db", "sliced", 1, 2, 3, "aa");
    add_random_run("c.db", "sliced", 1, 2, 4, "aa");
    add_random_run("c.db", "two", 0, 1, 5, "bb");
    assert_false(add_random_run("b.db", "sliced", 1, 2, 6, "aa"));

    const char *inputs[] = {"a.db", "b.db", "c.db"};
    for (int i = 0; i < 6; i++) {
        must_merge("forth.db", inputs[i % 3]);
        must_merge("back.db", inputs[2 - i % 3]);
    }
    assert_same_runs("forth.db", "back.db");
    Merged again = must_merge("forth.db", "back.db");
    assert_int_equal(again.loop_runs_added, 0);
    assert_int_equal(again.loop_runs_known, 4);
    g_autofree char *text = describe_loop_runs("back.db");
    assert_non_null(strstr(text, "run sliced, slice 1, 2 of 2, east tags 259200000000000-"));
}

static void age_removes_only_replaced_versions_and_unfinished_runs(void **state G_GNUC_UNUSED)
{
    add_random_run("aged.db", "replaced", 0, 1, 1, "aa");
    add_random_run("aged.db", "unfinished", 1, 2, 2, "bb");
    for (int i = 0; i < 2; i++) {
        add_random_run(i ? "aged.db" : "young.db", "old but present", 0, 1, 3, "bb");
        add_random_run(i ? "aged.db" : "young.db", "new", 0, 1, 20, "bb");
    }
    g_autoptr(Store) store = must_open_store("aged.db", STORE_WRITE);
    Retention retention = {.max_age_ns = 30 * DAY_NS};
    assert_int_equal(must_maintain(store, retention, NULL, 21 * DAY_NS).removed_loop_runs, 0);
    assert_int_equal(must_maintain(store, retention, NULL, 900 * DAY_NS).removed_loop_runs, 2);
    assert_same_runs("aged.db", "young.db");
    static const char leftovers[] =
        "SELECT (SELECT count(*) FROM source) + (SELECT count(*) FROM"
        " loop) + (SELECT count(*) FROM dependence) + count(*) FROM name";
    assert_int_equal(ask("aged.db", leftovers), ask("young.db", leftovers));
}

static void removing_samples_keeps_the_names_of_loops(void **state G_GNUC_UNUSED)
{
    add_random_run("mixed.db", "one", 0, 1, 1, "aa");
    must_merge("loops.db", "mixed.db");
    g_autoptr(Store) store = must_open_store("mixed.db", STORE_WRITE);
    add_numbered(store, "samples", "west", DAY_NS, 1);
    assert_int_equal(must_maintain(store, (Retention){.max_age_ns = 1}, NULL, 9 * DAY_NS).removed,
                     1);
    assert_same_runs("mixed.db", "loops.db");
}

static void size_removes_whole_versions_oldest_first(void **state G_GNUC_UNUSED)
{
    for (unsigned seed = 1; seed <= 60; seed++) {
        g_autofree char *id = g_strdup_printf("%u", seed), *hash = g_strdup_printf("%u", seed % 20);
        add_random_run("large.db", id, 0, 1, seed, hash);
    }
    shell("cp large.db before.db");
    g_autoptr(Store) store = must_open_store("large.db", STORE_WRITE);
    assert_in_range(
        must_maintain(store, (Retention){.max_bytes = 40000}, NULL, 0).removed_loop_runs, 1, 59);
    assert_true(sql_run(store, "SELECT 1 FROM loop_run WHERE uuid = '60'"));
    sql_script(store, "ATTACH 'before.db' AS old");
    assert_false(
        sql_run(store, "SELECT count(*) FROM old.loop_tally AS t JOIN old.loop ON loop.id = t.loop"
                       " WHERE (run, loop) NOT IN (SELECT run, loop FROM main.loop_tally)"
                       " AND source IN (SELECT source FROM main.loop JOIN main.loop_tally ON"
                       " loop = id)"));
    assert_true(sql_check(store, NULL));
}

static void damage_is_noticed(void **state G_GNUC_UNUSED)
{
    static const char *const damages[] = {
        "DELETE FROM dependence WHERE id = 1",
        "DELETE FROM name WHERE text = 'kernel'",
        "DELETE FROM source WHERE id = 1",
        "UPDATE dependence SET kind = 3 WHERE id = 1",
        "UPDATE loop_tally SET work = -1",
        "UPDATE loop_run SET slice = 1",
        "DELETE FROM loop_tally",
        "UPDATE loop_variable SET uses = 'all'",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(damages); i++) {
        shell("rm -f damaged.db*");
        add_random_run("damaged.db", "one", 0, 1, 1, "aa");
        ask("damaged.db", damages[i]);
        g_autoptr(Store) in = must_open_store("damaged.db", STORE_READ);
        g_autoptr(Store) out = must_open_store("sound.db", STORE_WRITE);
        g_autoptr(GError) error = NULL;
        assert_int_equal(store_merge(out, in, NULL, &(Merged){0}, &error), MERGE_BAD_INPUT);
        assert_non_null(strstr(error->message, "is damaged"));
        assert_false(sql_run(out, "SELECT count(*) FROM loop_run"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_comes_back_as_it_was),
        cmocka_unit_test(merging_is_free_of_order_and_repeats),
        cmocka_unit_test(age_removes_only_replaced_versions_and_unfinished_runs),
        cmocka_unit_test(removing_samples_keeps_the_names_of_loops),
        cmocka_unit_test(size_removes_whole_versions_oldest_first),
        cmocka_unit_test(damage_is_noticed),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
