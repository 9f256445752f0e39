/* The formation of superblocks from samples of made-up programs, against their complete runs. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "estimator/superblock.h"
#include "tests/support/toy.h"

enum {
    ROUNDS = 20000,
    CHAIN = 30,
    TEST_BYTES = 0x10,
    LOOP = 0x100,
    LOOP_END = LOOP + CHAIN * TEST_BYTES,
};

static GArray *form(const Toy *toy, const uint8_t *tail_calls, uint32_t depth, uint32_t growth)
{
    g_autoptr(Model) model = toy_model(toy, SAMPLING_BRANCHES, depth, 4000, 1);
    return model_superblocks(model, &(PathQuery){.tail_calls = tail_calls}, 0, growth);
}

static const Superblock *headed_by(const GArray *superblocks, CodeAddress start)
{
    for (guint i = 0; i < superblocks->len; i++)
        if (superblock_step(&g_array_index(superblocks, Superblock, i), 0)->start == start)
            return &g_array_index(superblocks, Superblock, i);
    fail_msg("no superblock begins at %#x", (unsigned)start);
    return NULL;
}

/* Each test goes as the first did, or by a toss of its own. Not to take it is to run an arm. */
static Toy *chain(bool correlated)
{
    Toy *toy = toy_new(1);
    for (int round = 0; round < ROUNDS / 4; round++) {
        bool mode = toy_chance(toy, 0.6);
        for (uint32_t at = LOOP; at < LOOP_END; at += TEST_BYTES)
            toy_branch(toy, at + 4, at + TEST_BYTES, correlated ? mode : toy_chance(toy, 0.6));
        toy_branch(toy, LOOP_END + 4, LOOP, true);
    }
    return toy;
}

static void both_ways_through_a_correlated_chain_are_found(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = chain(true);
    g_autoptr(GArray) superblocks = form(toy, NULL, 32, MAX_GROWTH_PERCENT);
    const Superblock *skipping = headed_by(superblocks, LOOP);
    const Superblock *arms = headed_by(superblocks, LOOP + 4 + TOY_BRANCH_LENGTH);
    assert_int_equal(skipping->trace_length, CHAIN + 1);
    assert_float_equal(
        superblock_step(skipping, CHAIN)->count / superblock_step(skipping, 0)->count, 0.6, 0.06);
    assert_int_equal(arms->trace_length, 1);
    assert_int_equal(superblock_step(arms, 2 * CHAIN - 1)->start, LOOP_END);
    assert_true(superblock_step(arms, 2 * CHAIN - 1)->count >
                0.9 * superblock_step(arms, 0)->count);
}

/* Their contexts are more than one tree may hold. */
static void the_last_of_many_correlated_chains_is_found_too(void **state G_GNUC_UNUSED)
{
    enum {
        CHAINS = 500,
        SPACING = 0x1000,
    };
    g_autoptr(Toy) toy = toy_new(1);
    for (uint32_t base = 0; base < CHAINS * SPACING; base += SPACING)
        for (int round = 0; round < 50; round++) {
            for (uint32_t at = base + LOOP; at < base + LOOP_END; at += TEST_BYTES)
                toy_branch(toy, at + 4, at + TEST_BYTES, round % 5 < 3);
            toy_branch(toy, base + LOOP_END + 4, base + LOOP, true);
        }
    g_autoptr(Model) model = toy_model(toy, SAMPLING_BRANCHES, 32, 50 * CHAINS, 1);
    g_autoptr(GArray) superblocks =
        model_superblocks(model, &(PathQuery){0}, 0, MAX_GROWTH_PERCENT);
    int whole = 0;
    for (guint i = 0; i < superblocks->len; i++) {
        const Superblock *each = &g_array_index(superblocks, Superblock, i);
        whole += superblock_step(each, 0)->start % SPACING == LOOP && each->steps->len > CHAIN &&
                 superblock_step(each, CHAIN)->count > 0.2 * superblock_step(each, 0)->count;
    }
    assert_in_range(whole, 0.95 * CHAINS, CHAINS);
}

static void enlargement_stops_at_a_sixteenth(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = chain(false);
    g_autoptr(GArray) superblocks = form(toy, NULL, 32, MAX_GROWTH_PERCENT);
    const Superblock *arm = headed_by(superblocks, LOOP + 4 + TOY_BRANCH_LENGTH);
    assert_in_range(arm->steps->len, 6,
                    8); /* 0.6 to the fifth is above it, and to the sixth below */
    assert_true(superblock_completion(arm) > 1.0 / 16);
}

static Toy *inner_loop(int trips)
{
    Toy *toy = toy_new(1);
    for (int round = 0; round < ROUNDS / trips; round++) {
        toy_step(toy, TRANSFER_JUMP, 0x104, 0x200);
        for (int i = 1; toy_branch(toy, 0x208, 0x200, i < trips);)
            i++;
        toy_branch(toy, 0x210, 0x100, true);
    }
    return toy;
}

static void a_long_loop_is_unrolled_four_times(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = inner_loop(100);
    g_autoptr(GArray) superblocks = form(toy, NULL, 32, DEFAULT_GROWTH_PERCENT);
    const Superblock *loop = headed_by(superblocks, 0x200);
    assert_int_equal(loop->steps->len, 4);
    assert_int_equal(superblock_rounds(loop), 4);
    assert_int_equal(superblock_copied_bytes(loop), 3 * (8 + TOY_BRANCH_LENGTH));
    assert_float_equal(superblock_completion(loop), 0.97, 0.01);
}

static void a_short_loop_is_peeled(void **state G_GNUC_UNUSED)
{
    static const CodeAddress expected[] = {0x100, 0x200, 0x200, 0x200, 0x20a};
    g_autoptr(Toy) toy = inner_loop(3);
    g_autoptr(GArray) superblocks = form(toy, NULL, 32, DEFAULT_GROWTH_PERCENT);
    const Superblock *outer = headed_by(superblocks, 0x100);
    for (guint i = 0; i < G_N_ELEMENTS(expected); i++)
        assert_int_equal(superblock_step(outer, i)->start, expected[i]);
    assert_true(superblock_step(outer, 4)->count > 0.95 * superblock_step(outer, 0)->count);
}

static void traces_are_disjoint_and_copies_keep_to_the_budget(void **state G_GNUC_UNUSED)
{
    g_autoptr(Toy) toy = toy_mixed_program(ROUNDS);
    g_autofree uint8_t *tail_calls = toy_mixed_tail_calls(toy);
    for (uint32_t growth = 0; growth <= 30; growth += 10) {
        g_autoptr(GArray) superblocks = form(toy, tail_calls, 16, growth);
        g_autoptr(GHashTable) originals = g_hash_table_new(NULL, NULL);
        uint64_t copied = 0;
        for (guint i = 0; i < superblocks->len; i++) {
            const Superblock *superblock = &g_array_index(superblocks, Superblock, i);
            copied += superblock_copied_bytes(superblock);
            for (guint j = 0; j < superblock->steps->len; j++) {
                const SuperblockStep *step = superblock_step(superblock, j);
                assert_true(j < superblock->trace_length
                                ? g_hash_table_add(originals, GSIZE_TO_POINTER(step->start))
                                : step->copied || j == 0);
                assert_true(j == 0 ||
                            (step->count <= step[-1].count && step->copied >= step[-1].copied));
                assert_int_equal(step->start < 0x500,
                                 superblock_step(superblock, 0)->start < 0x500);
            }
        }
        assert_true(copied <= 4096 * growth / 100 && (copied > 0) == (growth > 0));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_ways_through_a_correlated_chain_are_found),
        cmocka_unit_test(the_last_of_many_correlated_chains_is_found_too),
        cmocka_unit_test(enlargement_stops_at_a_sixteenth),
        cmocka_unit_test(a_long_loop_is_unrolled_four_times),
        cmocka_unit_test(a_short_loop_is_peeled),
        cmocka_unit_test(traces_are_disjoint_and_copies_keep_to_the_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
