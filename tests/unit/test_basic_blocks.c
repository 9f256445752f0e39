/* The cutter, against a model that keeps two flags for every byte. */
#include "estimator/basic_blocks.h"
#include "tests/support/near.h"

enum {
    BYTES = 200,
    LONGEST = 12,
};

static GArray *cut_random_code(GRand *random, bool *ran, bool *is_cut)
{
    BlockCutter *cutter = block_cutter_new();
    for (int count = g_rand_int_range(random, 0, 30); count > 0; count--) {
        int start = g_rand_int_range(random, 0, BYTES - LONGEST);
        int end = start + g_rand_int_range(random, 1, LONGEST);
        bool cuts_start = g_rand_boolean(random), cuts_end = g_rand_boolean(random);
        if (cuts_start && cuts_end) {
            block_cutter_add_block(cutter, start, end);
        } else if (cuts_start) {
            block_cutter_add_target(cutter, start);
            end = start + 1;
        } else if (cuts_end) {
            block_cutter_add_branch(cutter, start, end - start);
        } else {
            block_cutter_add_code(cutter, start, end);
        }
        memset(ran + start, true, end - start);
        is_cut[start] |= cuts_start;
        is_cut[end] |= cuts_end;
    }
    return block_cutter_finish(cutter);
}

static void blocks_cover_the_code_and_end_only_at_cuts(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 500; round++) {
        bool ran[BYTES] = {0}, is_cut[BYTES] = {0};
        g_autoptr(GArray) blocks = cut_random_code(random, ran, is_cut);
        guint count = 0;
        for (int start = 0, end = 1; start < BYTES; start = end++) {
            if (!ran[start])
                continue;
            while (ran[end] && !is_cut[end])
                end++;
            assert_true(count < blocks->len);
            assert_int_equal(g_array_index(blocks, BasicBlock, count).start, start);
            assert_int_equal(g_array_index(blocks, BasicBlock, count).end, end);
            assert_int_equal(basic_blocks_find(blocks, end - 1), count);
            count++;
        }
        assert_int_equal(blocks->len, count);
        assert_int_equal(basic_blocks_find(blocks, UINT64_MAX), count);
    }
}

static void a_range_falls_through_all_but_its_last_block(void **state G_GNUC_UNUSED)
{
    BlockCutter *cutter = block_cutter_new();
    for (uint64_t start = 0; start < 40; start += 10)
        block_cutter_add_block(cutter, start, start + 10);
    g_autoptr(GArray) blocks = block_cutter_finish(cutter);
    double fall_through[4] = {0};
    basic_blocks_add_range(blocks, &(RangeTally){10, 28, {1, 2}}, fall_through);
    basic_blocks_add_range(blocks, &(RangeTally){25, 30, {1, 5}}, fall_through);
    const double weights[] = {0, 2, 7, 5}, falls[] = {0, 2, 5, 0};
    for (guint i = 0; i < G_N_ELEMENTS(weights); i++) {
        assert_true(g_array_index(blocks, BasicBlock, i).weight == weights[i]);
        assert_true(fall_through[i] == falls[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_cover_the_code_and_end_only_at_cuts),
        cmocka_unit_test(a_range_falls_through_all_but_its_last_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
