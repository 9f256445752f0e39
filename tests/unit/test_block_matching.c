/* The matching of blocks, against the edits that made one random function from another. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "compiler/plugin/stale/translation.h"
#include "compiler/profile/module_profile.h"

enum {
    BLOCKS = 300,
    KINDS_OF_BLOCK = 40, /* so few that no block is unique by itself */
    SEEDS = 30,
    EACH_COUNT = 1000,
};

typedef struct {
    uint16_t kind[BLOCKS];
    uint32_t other[BLOCKS]; /* the successor beside the next block, or 0 */
    uint32_t number[BLOCKS];
} Function;

static Function random_function(GRand *random)
{
    Function function;
    for (uint32_t block = 0; block < BLOCKS; block++) {
        bool branches = block > EXIT_NUMBER && block < BLOCKS - 2 && g_rand_boolean(random);
        function.kind[block] = g_rand_int_range(random, 1, KINDS_OF_BLOCK);
        function.other[block] = branches ? g_rand_int_range(random, (int)block + 2, BLOCKS) : 0;
        function.number[block] = block;
    }
    return function;
}

static void add_edge(GArray *records, uint32_t from, uint32_t to, bool is_true)
{
    MarkCount both[] = {{1, SIGNATURE_EDGE, from, to, is_true, 0},
                        {1, COUNT_OF_TRANSITION, from, to, 0, EACH_COUNT}};
    g_array_append_vals(records, both, G_N_ELEMENTS(both));
}

static GArray *records_of(const Function *function)
{
    GArray *records = g_array_new(FALSE, FALSE, sizeof(MarkCount));
    for (uint32_t block = 0; block < BLOCKS; block++) {
        uint16_t kind = function->kind[block];
        uint32_t number = function->number[block], other = function->other[block];
        MarkCount both[] = {
            signature_block(1, number, (BlockHashes){kind, kind, 0, other ? kind : 0}),
            {1, COUNT_OF_BLOCK, number, .count = EACH_COUNT}};
        g_array_append_vals(records, both, G_N_ELEMENTS(both));
        uint32_t next = block == ENTRY_NUMBER ? 2 : block + 1 < BLOCKS ? block + 1 : EXIT_NUMBER;
        if (block != EXIT_NUMBER)
            add_edge(records, number, function->number[next], false);
        if (other)
            add_edge(records, number, function->number[other], true);
    }
    mark_counts_sort(records);
    return records;
}

/* Numbers all blocks anew, and gives one in ten new contents. */
static Function edited(GRand *random, Function function)
{
    for (uint32_t block = EXIT_NUMBER + 1; block < BLOCKS; block++) {
        uint32_t other = g_rand_int_range(random, (int)block, BLOCKS), own = function.number[block];
        function.number[block] = function.number[other];
        function.number[other] = own;
        if (g_rand_int_range(random, 0, 10) == 0)
            function.kind[block] = KINDS_OF_BLOCK + block;
    }
    return function;
}

static void edited_and_renumbered_blocks_are_found(void **state G_GNUC_UNUSED)
{
    unsigned right = 0;
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Function before = random_function(random), after = edited(random, before);
        g_autoptr(GArray) old = records_of(&before), new = records_of(&after);
        BlockMatching matching = stale_match_blocks(mark_counts_in(old), mark_counts_in(new));
        bool is_taken[BLOCKS] = {false};
        for (uint32_t block = 0; block < BLOCKS; block++) {
            uint32_t found = matching.new_number[block];
            right += found == after.number[block];
            if (found != NO_BLOCK) {
                assert_false(is_taken[found]);
                is_taken[found] = true;
            }
        }
        g_free(matching.new_number);
    }
    assert_in_range(right, 0.98 * SEEDS * BLOCKS, SEEDS * BLOCKS);
}

static void flow_through_blocks_that_are_gone_is_kept(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Function function = random_function(random);
        g_autoptr(GArray) records = records_of(&function);
        for (uint32_t block = EXIT_NUMBER + 1; block < BLOCKS; block++)
            function.number[block] = g_rand_boolean(random) ? block : NO_BLOCK;
        Translation translation = stale_counts_by_blocks(
            mark_counts_in(records), mark_counts_in(records),
            &(BlockMatching){.old_count = BLOCKS, .new_number = function.number});
        uint64_t out[BLOCKS] = {0};
        for (size_t i = 0; i < translation.count; i++)
            if (translation.records[i].kind == COUNT_OF_TRANSITION)
                out[translation.records[i].from] += translation.records[i].count;
        for (uint32_t block = EXIT_NUMBER + 1; block < BLOCKS; block++) {
            uint64_t expected = function.other[block] ? 2 * EACH_COUNT : EACH_COUNT;
            if (function.number[block] == NO_BLOCK)
                assert_int_equal(out[block], 0);
            else
                assert_in_range(out[block], expected * 0.97, expected);
        }
        g_free(translation.records);
    }
}

static void a_damaged_profile_names_only_blocks_that_exist(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Function function = random_function(random);
        g_autoptr(GArray) old = records_of(&function), new = records_of(&function);
        for (guint i = 0; i < old->len; i += g_rand_int_range(random, 1, 8)) {
            MarkCount *record = &g_array_index(old, MarkCount, i);
            record->kind = g_rand_int_range(random, 0, MARK_COUNT_KINDS);
            *(g_rand_boolean(random) ? &record->from : &record->to) =
                g_rand_int(random) >> g_rand_int_range(random, 0, 32);
        }
        mark_counts_sort(old);
        BlockMatching matching = stale_match_blocks(mark_counts_in(old), mark_counts_in(new));
        Translation translation =
            stale_counts_by_blocks(mark_counts_in(old), mark_counts_in(new), &matching);
        for (size_t i = 0; i < translation.count; i++)
            if (translation.records[i].kind == COUNT_OF_TRANSITION)
                assert_in_range(MAX(translation.records[i].from, translation.records[i].to), 0,
                                BLOCKS - 1);
        g_free(translation.records);
        g_free(matching.new_number);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edited_and_renumbered_blocks_are_found),
        cmocka_unit_test(flow_through_blocks_that_are_gone_is_kept),
        cmocka_unit_test(a_damaged_profile_names_only_blocks_that_exist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
