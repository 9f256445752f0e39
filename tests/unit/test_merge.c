/* A merge counts each batch once, in whatever order and form it meets it. */
#include <sqlite3.h>

#include "tests/support/numbered_batches.h"
#include "tests/support/toolchain.h"

enum {
    HOSTS = 2,
    COPIES = 5,
    HISTORIES = 4,
};

static void roll_up(const char *path, bool sum_hosts)
{
    g_autoptr(Store) store = must_open_store(path, STORE_WRITE);
    must_maintain(store, (Retention){.sum_hosts = sum_hosts}, NULL, MONDAY_NS + 30 * DAY_NS);
}

/* Each letter is a batch of the recording of that name, so "abb" has a later state of b. */
static void record_letters(const char *path, const char *letters)
{
    g_autoptr(Store) store = must_open_store(path, STORE_WRITE);
    uint32_t batches[UINT8_MAX] = {0};
    for (const uint8_t *letter = (const uint8_t *)letters; *letter; letter++)
        add_numbered(store, (char[]){*letter, 0}, "host", MONDAY_NS + *letter,
                     *letter * 8 + batches[*letter]++);
}

static void each_kind_of_meeting_counts_once(void **state G_GNUC_UNUSED)
{
    /* A name that begins with + is rolled up. */
    static const struct {
        const char *first, *second;
        uint32_t total, segments, set_aside;
    } cases[] = {
        {"ab", "bc", 3, 3, 0},    {"ab", "abbb", 4, 2, 0},   {"+abc", "bcd", 4, 2, 0},
        {"+ab", "+abc", 3, 1, 0}, {"+ab", "+abb", 3, 1, 0},  {"+abc", "+cd", 3, 1, 1},
        {"+abc", "cc", 3, 1, 1},  {"+aab", "+abb", 3, 1, 1}, {"+ab", "+cd", 4, 2, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        shell("rm -f -- *.db*");
        const char *names[] = {"0.db", "1.db"}, *letters[] = {cases[i].first, cases[i].second};
        for (int side = 0; side < 2; side++) {
            record_letters(names[side], letters[side] + (*letters[side] == '+'));
            if (*letters[side] == '+')
                roll_up(names[side], false);
        }
        must_merge("0.db", "1.db");
        BatchCounts numbers = read_batches("0.db");
        assert_int_equal(numbers.total, cases[i].total);
        assert_int_equal(numbers.segments, cases[i].segments);
        assert_int_equal(numbers.set_aside, cases[i].set_aside);

        record_letters("all.db", "aaabbbcccd");
        roll_up("all.db", false);
        must_merge("0.db", "all.db");
        numbers = read_batches("0.db");
        assert_true(numbers.total == 10 && numbers.segments == 1 && numbers.set_aside == 0);
    }
}

/* Hosts record and roll up, while copies are taken of them. Unruly copies prune themselves too. */
static void live_history(GRand *random, char **copies, bool unruly)
{
    const char *names[HOSTS] = {"east.db", "west.db"};
    g_autoptr(Store) east = must_open_store(names[0], STORE_WRITE);
    g_autoptr(Store) west = must_open_store(names[1], STORE_WRITE);
    Store *hosts[HOSTS] = {east, west};
    int64_t now = MONDAY_NS;
    for (uint32_t number = 0; number < 60; number++) {
        int host = g_rand_int_range(random, 0, HOSTS);
        now += g_rand_int_range(random, 0, 3) * (g_rand_int(random) % 10 ? HOUR_NS / 8 : DAY_NS);
        g_autofree char *id = g_strdup_printf("%d-%" G_GINT64_FORMAT, host, now / (HOUR_NS / 4));
        add_numbered(hosts[host], id, names[host], now, number);
        if (g_rand_int(random) % 4 == 0)
            must_maintain(hosts[host], (Retention){.max_age_ns = unruly * 4 * DAY_NS}, id, now);
        const char *copy = copies[g_rand_int_range(random, 0, COPIES)];
        if (g_rand_int(random) % 4 == 0)
            must_merge(copy, names[host]);
        if (unruly && g_rand_int(random) % 8 == 0)
            roll_up(copy, g_rand_boolean(random));
    }
}

static char *merge_shuffled(GRand *random, char **copies, const char *out, const char *half)
{
    for (int i = COPIES; i > 1; i--) {
        int other = g_rand_int_range(random, 0, i);
        char *swapped = copies[other];
        copies[other] = copies[i - 1];
        copies[i - 1] = swapped;
    }
    for (int i = 0; i < COPIES; i++)
        must_merge(i == 0 || g_rand_boolean(random) ? half : out, copies[i]);
    must_merge(out, half);
    return describe_database(out);
}

static void order_grouping_and_repeats_do_not_matter(void **state G_GNUC_UNUSED)
{
    uint32_t overlaps = 0;
    for (uint32_t seed = 0; seed < HISTORIES; seed++) {
        shell("rm -f -- *.db*");
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        char *copies[COPIES] = {"0.db", "1.db", "2.db", "3.db", "4.db"};
        for (int i = 0; i < COPIES; i++)
            store_close(must_open_store(copies[i], STORE_WRITE));
        bool unruly = seed % 2;
        live_history(random, copies, unruly);
        g_autofree char *one = merge_shuffled(random, copies, "one.db", "one-half.db");
        g_autofree char *other = merge_shuffled(random, copies, "other.db", "other-half.db");
        assert_string_equal(one, other);

        BatchCounts merged = read_batches("one.db"), offered = {0};
        for (int i = 0; i < COPIES; i++) {
            assert_int_equal(must_merge("one.db", copies[i]).added, 0);
            BatchCounts numbers = read_batches(copies[i]);
            for (int number = 0; number < MAX_BATCHES; number++)
                offered.counts[number] |= numbers.counts[number];
        }
        g_autofree char *again = describe_database("one.db");
        assert_string_equal(one, again);
        for (int number = 0; number < MAX_BATCHES; number++)
            assert_in_range(merged.counts[number], merged.set_aside ? 0 : offered.counts[number],
                            1);
        assert_true(unruly || merged.set_aside == 0);
        overlaps += merged.set_aside;
    }
    assert_true(overlaps > 0);
}

static void record_with_run(const char *path)
{
    g_autoptr(Toy) toy = toy_mixed_program(200);
    g_autoptr(Batch) batch = random_batch(toy, 20, 30);
    batch_add_steps(batch, toy, 0, 100, 1, 2);
    batch_add_steps(batch, toy, 50, 100, 1, 1);
    must_record(path, TOY_SEGMENT("toy"), batch);
    record_letters(path, "abc");
    roll_up(path, false);
}

static void a_copy_reads_like_the_original(void **state G_GNUC_UNUSED)
{
    record_with_run("original.db");
    g_autofree char *original = describe_database("original.db");
    Store *store = must_open_store("original.db", STORE_WRITE);
    add_numbered(store, "00000000-0000-8000-9000-000000000000", "host", MONDAY_NS + 'a', 'a' * 8);
    store_close(store);
    assert_int_equal(must_merge("copy.db", "original.db").added, 2);
    g_autofree char *copy = describe_database("copy.db");
    assert_string_equal(copy, original);
}

static void a_bad_input_changes_nothing(void **state G_GNUC_UNUSED)
{
    static const char *const faults[] = {
        "UPDATE key_chunk SET keys = substr(keys, 2)",
        "UPDATE key_chunk SET count = count + 1",
        "DELETE FROM key_chunk WHERE of_ranges",
        "DELETE FROM module WHERE id = 2",
        "UPDATE tally SET ranges = x'00' WHERE segment > 1",
        "UPDATE path_chunk SET steps = substr(steps, 2) WHERE segment > 1",
        "UPDATE path_chunk SET segment = 1",
        "UPDATE path_chunk SET level = 5000",
        "DELETE FROM path_chunk WHERE id = 2",
        "DELETE FROM run_piece WHERE thread = 1",
        "UPDATE mispredict SET transfer = transfer + 1000",
        "UPDATE mispredict SET count = -1",
        "DELETE FROM rolled_up WHERE uuid = 'b'",
        "UPDATE rolled_up SET revision = 0",
        "UPDATE segment SET revision = -1",
        "UPDATE segment SET uuid = 'z' WHERE recordings > 1",
        "UPDATE counter SET value = -1",
        "UPDATE location_chunk SET locations = substr(locations, 2)",
        "DROP TABLE location_chunk",
    };
    record_letters("out.db", "az");
    record_with_run("good.db");
    g_autofree char *before = describe_database("out.db");
    g_autoptr(Store) out = must_open_store("out.db", STORE_WRITE);
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        shell("rm -f bad.db*; cp good.db bad.db");
        sqlite3 *db = NULL;
        sqlite3_open("bad.db", &db);
        assert_int_equal(sqlite3_exec(db, faults[i], NULL, NULL, NULL), SQLITE_OK);
        sqlite3_close(db);
        g_autoptr(Store) in = must_open_store("bad.db", STORE_READ);
        GError *error = NULL;
        if (store_merge(out, in, NULL, &(Merged){0}, &error) != MERGE_BAD_INPUT)
            fail_msg("accepted after %s", faults[i]);
        assert_error_says(&error, "bad.db is damaged");
        g_autofree char *after = describe_database("out.db");
        assert_string_equal(before, after);
    }
    g_autoptr(Store) in = must_open_store("good.db", STORE_READ);
    Merged merged = {0};
    assert_int_equal(store_merge(out, in, NULL, &merged, NULL), MERGE_DONE);
    assert_memory_equal(&merged, (&(Merged){.added = 2, .replaced = 1}), sizeof merged);
    g_free(describe_database("out.db"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_meeting_counts_once),
        cmocka_unit_test(order_grouping_and_repeats_do_not_matter),
        cmocka_unit_test(a_copy_reads_like_the_original),
        cmocka_unit_test(a_bad_input_changes_nothing),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
