/* What goes into a database comes out again. */
#include "db/blob.h"
#include "db/path_chunks.h"
#include "tests/support/numbered_batches.h"
#include "tests/support/profiles.h"
#include "tests/support/toolchain.h"

static void add_location(Batch *batch, CodeAddress address, const char *function, uint32_t line)
{
    Location *location = location_new(address);
    location->function_start = 0x100;
    if (line > 0)
        location_add_frame(location, "inlined", "a'; DROP TABLE frame;--\xff.h", 3, 4);
    location_add_frame(location, function, "a.c", line, 0);
    g_ptr_array_add(batch->locations, location);
}

/* The same code, with the modules listed in either order. */
static Batch *two_module_batch(uint32_t app)
{
    Batch *batch = batch_new();
    for (uint32_t i = 0; i < 3; i++)
        g_ptr_array_add(batch->modules, i == 2     ? module_new("unused", "", "03")
                                        : i == app ? module_new("app", "ab", "01")
                                                   : module_new("lib", "", "02"));
    Transfer transfers[] = {
        {code_address(!app, 0x30), code_address(app, 0x15), TRANSFER_RETURN, 1},
        {code_address(2, 0x10), code_address(2, 0x20), TRANSFER_JUMP, 2},
        {code_address(app, 0x10), code_address(!app, 0x20), TRANSFER_CALL, 5},
    };
    g_array_append_vals(batch->transfers, transfers, 3);
    g_array_append_vals(batch->transfer_tallies,
                        (Tally[]){{1, 0.25}, {0, 0}, {UINT64_C(1) << 40, 7}}, 3);
    RangeTally range = {code_address(!app, 0x20), code_address(!app, 0x30), {3, 1.5}};
    g_array_append_val(batch->ranges, range);
    batch->counters[COUNTER_LOST_NO_FILE] = 2;
    return batch;
}

static void totals_add_up_across_batches_and_segments(void **state G_GNUC_UNUSED)
{
    for (uint32_t i = 0; i < 3; i++) {
        g_autoptr(Batch) batch = two_module_batch(i == 0);
        Segment segment = {i < 2 ? "a" : "b", "host", "stop", WEIGHTING_TIME, 10 + i, 20 + i};
        must_record("totals.db", &segment, batch);
    }
    g_autoptr(Store) store = must_open_store("totals.db", STORE_READ);
    g_autoptr(Snapshot) snapshot = snapshot_open(store, NULL, NULL);
    assert_int_equal(snapshot_segments(snapshot)->len, 2);
    const SegmentSummary *first = &g_array_index(snapshot_segments(snapshot), SegmentSummary, 0);
    assert_int_equal(first->segment.start_ns, 10);
    assert_int_equal(first->segment.end_ns, 21);
    assert_int_equal(first->counters[COUNTER_LOST_NO_FILE], 4);

    const Profile *profile = snapshot_profile(snapshot, NULL);
    assert_int_equal(profile->modules->len, 2);
    assert_string_equal(((Module *)profile->modules->pdata[0])->build_id, "ab");
    Transfer transfers[] = {{code_address(0, 0x10), code_address(1, 0x20), TRANSFER_CALL, 5},
                            {code_address(1, 0x30), code_address(0, 0x15), TRANSFER_RETURN, 1}};
    Tally tallies[] = {{UINT64_C(3) << 40, 21}, {3, 0.75}};
    assert_int_equal(profile->transfers->len, 2);
    assert_memory_equal(profile->transfers->data, transfers, sizeof transfers);
    assert_memory_equal(profile->transfer_tallies->data, tallies, sizeof tallies);
    g_autoptr(GArray) ranges = snapshot_ranges(snapshot, NULL);
    RangeTally range = {code_address(1, 0x20), code_address(1, 0x30), {9, 4.5}};
    assert_int_equal(ranges->len, 1);
    assert_memory_equal(ranges->data, &range, sizeof range);
    int64_t first_ns = 0;
    assert_true(snapshot_module_first_ns(snapshot, 1, &first_ns, NULL));
    assert_int_equal(first_ns, 10);
}

enum {
    LARGE_PROGRAM_JUMPS = MAX_BLOB_KEYS + 5000,
};

/* One in `rarity` of a large program's jumps. Each has a range, and its number as its line. */
static Batch *large_batch(GRand *random, int rarity, uint64_t *counts)
{
    Batch *batch = batch_new();
    g_ptr_array_add(batch->modules, module_new("large", "", "01"));
    for (uint32_t i = 0; i < LARGE_PROGRAM_JUMPS; i++) {
        if (g_rand_int_range(random, 0, rarity) != 0)
            continue;
        Tally tally = {i % 7 + 1, i % 7 + 1};
        CodeAddress from = 8 * (CodeAddress)i + 4;
        g_array_append_vals(batch->transfers, &(Transfer){from, 0, TRANSFER_JUMP, 2}, 1);
        g_array_append_val(batch->transfer_tallies, tally);
        g_array_append_vals(batch->ranges, &(RangeTally){from - 4, from, tally}, 1);
        add_location(batch, from, "f", i + 1);
        counts[i] += tally.count;
    }
    return batch;
}

static void assert_large_totals(const char *path, const uint64_t *counts)
{
    g_autoptr(Store) store = must_open_store(path, STORE_READ);
    g_autoptr(Snapshot) snapshot = snapshot_open(store, NULL, NULL);
    const Profile *profile = snapshot_profile(snapshot, NULL);
    g_autoptr(GArray) ranges = snapshot_ranges(snapshot, NULL);
    guint seen = 0;
    for (uint32_t i = 0; i < LARGE_PROGRAM_JUMPS; i++) {
        if (counts[i] == 0)
            continue;
        assert_true(seen < profile->transfers->len && seen < ranges->len);
        CodeAddress from = g_array_index(profile->transfers, Transfer, seen).from;
        assert_int_equal(from, 8 * i + 4);
        assert_int_equal(g_array_index(profile->transfer_tallies, Tally, seen).count, counts[i]);
        assert_int_equal(g_array_index(ranges, RangeTally, seen++).tally.weight, counts[i]);
        g_autoptr(Location) location = snapshot_location(snapshot, from, NULL);
        assert_int_equal(g_array_index(location->frames, Frame, 1).line, i + 1);
    }
    assert_true(seen == profile->transfers->len && seen == ranges->len);
}

static void large_totals_are_added_to_and_seldom_rewritten(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree uint64_t *counts = g_new0(uint64_t, LARGE_PROGRAM_JUMPS);
    g_autoptr(Store) one = must_open_store("large.db", STORE_WRITE);
    g_autoptr(Store) other = must_open_store("large.db", STORE_WRITE);
    int rewrites = 0;
    for (int i = 0; i < 24; i++) {
        g_autoptr(Batch) batch = large_batch(random, i == 20 ? 1 : 20, counts);
        must_add(i % 5 ? one : other, TOY_SEGMENT("a"), batch);
        rewrites += sql_run(one, "SELECT count(*) FROM tally_addition") <= 1;
        if (i % 8 == 7)
            assert_large_totals("large.db", counts);
    }
    assert_in_range(rewrites, 2, 5);
    assert_int_equal(sql_run(one, "SELECT sum(count) FROM key_chunk"), 2 * LARGE_PROGRAM_JUMPS);
    must_merge("large-copy.db", "large.db");
    assert_large_totals("large-copy.db", counts);

    int64_t chunks = sql_run(one, "SELECT count(*) FROM location_chunk");
    g_autoptr(Batch) again = large_batch(random, 20, counts);
    must_add(other, TOY_SEGMENT("a"), again);
    assert_int_equal(sql_run(one, "SELECT count(*) FROM location_chunk"), chunks);
}

static void list_function(CodeAddress address, const char *function, void *text)
{
    g_string_append_printf(text, "%s@%x ", function, (unsigned)address);
}

static void the_most_detailed_location_stays(void **state G_GNUC_UNUSED)
{
    for (uint32_t i = 0; i < 3; i++) {
        g_autoptr(Batch) batch = two_module_batch(0);
        add_location(batch, 0x10, i == 1 ? "main" : "stripped", i == 1 ? 12 : 0);
        must_record("locations.db", TOY_SEGMENT("a"), batch);
    }
    g_autoptr(Store) store = must_open_store("locations.db", STORE_READ);
    g_autoptr(Snapshot) snapshot = snapshot_open(store, NULL, NULL);
    g_autoptr(Location) known = snapshot_location(snapshot, 0x10, NULL);
    g_autoptr(Location) unknown = snapshot_location(snapshot, 0x11, NULL);
    assert_int_equal(known->function_start, 0x100);
    assert_int_equal(known->frames->len, 2);
    assert_string_equal(g_array_index(known->frames, Frame, 0).file,
                        "a'; DROP TABLE frame;--\xff.h");
    assert_int_equal(g_array_index(known->frames, Frame, 0).column, 4);
    assert_int_equal(g_array_index(known->frames, Frame, 1).line, 12);
    assert_int_equal(unknown->frames->len, 0);
    g_autoptr(GString) text = g_string_new("");
    assert_true(snapshot_each_function(snapshot, list_function, text, NULL));
    assert_string_equal(text->str, "inlined@10 main@10 ");
}

static guint count_segments(Store *store, SegmentFilter filter)
{
    g_autoptr(Snapshot) snapshot = snapshot_open(store, &filter, NULL);
    assert_non_null(snapshot_profile(snapshot, NULL));
    return snapshot_segments(snapshot)->len;
}

static void weightings_are_never_mixed(void **state G_GNUC_UNUSED)
{
    g_autoptr(Batch) batch = two_module_batch(0);
    g_autoptr(Store) store = must_open_store("mixed.db", STORE_WRITE);
    must_add(store, &(Segment){"a", "host", "stop", WEIGHTING_TIME, 10, 20}, batch);
    must_add(store, &(Segment){"b", "host", "lookahead", WEIGHTING_TIME, 30, 40}, batch);
    must_add(store, &(Segment){"c", "host", "exact", WEIGHTING_COUNT, 50, 60}, batch);
    GError *error = NULL;
    assert_false(
        store_add(store, &(Segment){"a", "host", "stop", WEIGHTING_COUNT, 1, 2}, batch, &error));
    assert_error_says(&error, "another host, source or weighting");

    assert_int_equal(count_segments(store, (SegmentFilter){.source = "exact"}), 1);
    assert_int_equal(count_segments(store, (SegmentFilter){.source = "lbr"}), 0);
    assert_int_equal(
        count_segments(store, (SegmentFilter){.weighting = &(Weighting){WEIGHTING_TIME}}), 2);
    assert_int_equal(count_segments(store, (SegmentFilter){.since_ns = 25, .until_ns = 35}), 1);
    g_autoptr(Snapshot) snapshot = snapshot_open(store, NULL, NULL);
    assert_null(snapshot_profile(snapshot, &error));
    assert_error_says(&error, "cannot be added up");
}

static void a_batch_with_impossible_values_is_refused(void **state G_GNUC_UNUSED)
{
    g_autoptr(Store) store = must_open_store("refused.db", STORE_WRITE);
    static const double weights[] = {NAN, INFINITY, -1};
    for (size_t i = 0; i <= G_N_ELEMENTS(weights); i++) {
        g_autoptr(Batch) batch = two_module_batch(0);
        if (i < G_N_ELEMENTS(weights))
            g_array_index(batch->transfer_tallies, Tally, 0).weight = weights[i];
        else
            g_array_index(batch->transfers, Transfer, 0).kind = TRANSFER_KINDS;
        GError *error = NULL;
        assert_false(store_add(store, TOY_SEGMENT("a"), batch, &error));
        assert_error_says(&error, "impossible");
    }
    assert_int_equal(count_segments(store, (SegmentFilter){0}), 0);
}

/* The daemon gathers that much in one batch if a large machine's disk is full for some hours. */
static void months_of_cpu_time_fit_in_one_batch(void **state G_GNUC_UNUSED)
{
    g_autoptr(Batch) batch = two_module_batch(0);
    batch->counters[COUNTER_CPU_NS] = 2 * MAX_BATCH_AMOUNT;
    must_record("months.db", TOY_SEGMENT("a"), batch);
}

static void identical_samples_are_folded(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_mixed_program(10);
    g_autoptr(Batch) batch = toy_batch(toy, "toy");
    for (uint32_t i = 0; i < 1000; i++)
        batch_add_steps(batch, toy, i % 2, 8, 0.5, 0);
    must_record("folded.db", TOY_SEGMENT("a"), batch);
    Contents contents = must_read("folded.db");
    assert_int_equal(contents.steps, 16);
    assert_true(contents.sampled == 4000);
}

static void add_weights(const Sample *sample, void *weights)
{
    for (uint32_t i = 0; i < sample->step_count; i++)
        ((double *)weights)[sample->steps[i]] += sample->weight;
}

static void the_bound_keeps_weights_whatever_the_order(void **state G_GNUC_UNUSED)
{
    enum {
        BATCHES = 4
    };
    g_autoptr(Toy) toy = toy_mixed_program(50000);
    Batch *batches[BATCHES];
    for (int i = 0; i < BATCHES; i++)
        batches[i] = random_batch(toy, MAX_KEPT_STEPS / 2000, 1000);
    for (int i = 0; i < BATCHES; i++) {
        must_record("forward.db", TOY_SEGMENT("a"), batches[i]);
        must_record("backward.db", TOY_SEGMENT("a"), batches[BATCHES - 1 - i]);
        must_record("apart.db", TOY_SEGMENT(((char[]){'a' + i, 0})), batches[i]);
    }
    for (int i = 0; i < BATCHES; i++)
        batch_free(batches[i]);
    Contents forward = must_read("forward.db");
    assert_between(forward.steps, MAX_KEPT_STEPS * 0.7, MAX_KEPT_STEPS);
    assert_near(forward.sampled, forward.tallied, 1e-9);
    assert_int_equal(must_read("backward.db").digest, forward.digest);
    Contents apart = must_read("apart.db");
    assert_int_equal(apart.digest, forward.digest);
    assert_near(apart.sampled, forward.tallied, 1e-9);

    g_autoptr(Store) store = must_open_store("forward.db", STORE_READ);
    g_autoptr(Snapshot) snapshot = snapshot_open(store, NULL, NULL);
    const SegmentSummary *summary = &g_array_index(snapshot_segments(snapshot), SegmentSummary, 0);
    assert_true(summary->sampled);
    assert_int_equal(summary->kept_steps, forward.steps);
    const GArray *tallies = snapshot_profile(snapshot, NULL)->transfer_tallies;
    g_autofree double *weights = g_new0(double, tallies->len);
    assert_true(snapshot_each_sample(snapshot, add_weights, weights, NULL));
    for (guint i = 0; i < tallies->len; i++)
        assert_near(weights[i], g_array_index(tallies, Tally, i).weight, 0.02);
}

typedef struct {
    const Toy *toy;
    const Profile *profile;
    uint32_t thread;
    size_t lengths[4];
} RunCheck;

static void check_run(uint32_t thread, const uint32_t *steps, size_t step_count, void *context)
{
    RunCheck *check = context;
    assert_in_range(thread, MAX(check->thread, 1), 3);
    check->thread = thread;
    for (size_t i = 0; i < step_count; i++) {
        uint32_t expected = g_array_index(check->toy->steps, uint32_t, check->lengths[thread]++);
        if (memcmp(&g_array_index(check->profile->transfers, Transfer, steps[i]),
                   &g_array_index(check->toy->transfers, Transfer, expected),
                   sizeof(Transfer)) != 0)
            fail_msg("step %zu of thread %u differs", check->lengths[thread], thread);
    }
}

static void complete_runs_stay_whole_and_in_order(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_mixed_program(90000);
    g_autoptr(Batch) first = toy_batch(toy, "toy"), second = toy_batch(toy, "toy");
    batch_add_steps(first, toy, 0, 10, 1, 9);
    batch_add_steps(first, toy, 0, 100, 1, 5);
    batch_add_steps(first, toy, 500, 20, 1, 0);
    batch_add_steps(first, toy, 10, 7, 1, 9);
    batch_add_steps(second, toy, 100, toy->steps->len - 100, 1, 5);
    must_record("runs.db", TOY_SEGMENT("a"), first);
    must_record("runs.db", TOY_SEGMENT("a"), second);
    g_autoptr(Batch) other = toy_batch(toy, "toy");
    batch_add_steps(other, toy, 0, 3, 1, 9);
    must_record("runs.db", TOY_SEGMENT("b"), other);

    g_autoptr(Store) store = must_open_store("runs.db", STORE_READ);
    g_autoptr(Snapshot) snapshot = snapshot_open(store, NULL, NULL);
    RunCheck check = {.toy = toy, .profile = snapshot_profile(snapshot, NULL)};
    assert_true(snapshot_each_exact_run(snapshot, check_run, &check, NULL));
    size_t lengths[] = {0, toy->steps->len, 17, 3};
    assert_memory_equal(check.lengths, lengths, sizeof lengths);
}

static void snapshots_that_are_open_together_show_one_state(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_mixed_program(10);
    g_autoptr(Batch) batch = toy_batch(toy, "toy");
    batch_add_steps(batch, toy, 0, 3, 1, 0);
    must_record("growing.db", TOY_SEGMENT("a"), batch);
    g_autoptr(Store) writer = must_open_store("growing.db", STORE_WRITE);
    g_autoptr(Store) reader = must_open_store("growing.db", STORE_READ);

    Snapshot *snapshot = snapshot_open(reader, NULL, NULL);
    assert_true(store_add(writer, TOY_SEGMENT("b"), batch, NULL));
    for (int i = 0; i < 2; i++) {
        g_autoptr(Snapshot) old = snapshot;
        snapshot = snapshot_open(reader, NULL, NULL);
        assert_int_equal(snapshot_segments(snapshot)->len, 1);
    }
    snapshot_close(snapshot);
    g_autoptr(Snapshot) fresh = snapshot_open(reader, NULL, NULL);
    assert_int_equal(snapshot_segments(fresh)->len, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(totals_add_up_across_batches_and_segments),
        cmocka_unit_test(large_totals_are_added_to_and_seldom_rewritten),
        cmocka_unit_test(the_most_detailed_location_stays),
        cmocka_unit_test(weightings_are_never_mixed),
        cmocka_unit_test(a_batch_with_impossible_values_is_refused),
        cmocka_unit_test(months_of_cpu_time_fit_in_one_batch),
        cmocka_unit_test(identical_samples_are_folded),
        cmocka_unit_test(the_bound_keeps_weights_whatever_the_order),
        cmocka_unit_test(complete_runs_stay_whole_and_in_order),
        cmocka_unit_test(snapshots_that_are_open_together_show_one_state),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
