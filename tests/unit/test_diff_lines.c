/* Lines are found again after random edits. */
#include "report/diff/lines.h"
#include "tests/support/toolchain.h"

static uint32_t match_of(GHashTable *map, uint32_t line)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(map, GUINT_TO_POINTER(line)));
}

static void edited_and_half_sampled_functions_align(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint32_t shared = 0, right = 0, wrong = 0;
    for (int function = 0; function < 200; function++) {
        g_autoptr(GArray) before = g_array_new(FALSE, FALSE, sizeof(LineColumn));
        g_autoptr(GArray) after = g_array_new(FALSE, FALSE, sizeof(LineColumn));
        uint32_t origins[1000] = {0}, shift = g_rand_int_range(random, 0, 300);
        for (uint32_t line = 100; line < 160; line++) {
            shift += g_rand_int(random) % 30 == 0 ? g_rand_int_range(random, 1, 9) : 0;
            uint32_t column = g_rand_int_range(random, 5, 40);
            bool in_before = g_rand_int(random) % 5, in_after = g_rand_int(random) % 5;
            g_array_append_vals(before, &(LineColumn){line, column}, in_before);
            g_array_append_vals(after, &(LineColumn){line + shift, column}, in_after);
            origins[line + shift] = line;
            shared += in_before && in_after;
        }
        g_autoptr(GHashTable) map = lines_align(before, after);
        for (uint32_t line = 1; line < G_N_ELEMENTS(origins); line++) {
            right += match_of(map, line) && match_of(map, line) == origins[line];
            wrong += match_of(map, line) && match_of(map, line) != origins[line];
        }
    }
    assert_in_range(right, shared * 0.98, shared);
    assert_in_range(wrong, 0, shared * 0.002);
}

static void one_chance_likeness_is_no_match(void **state G_GNUC_UNUSED)
{
    g_autoptr(GArray) before = g_array_new(FALSE, FALSE, sizeof(LineColumn));
    g_autoptr(GArray) after = g_array_new(FALSE, FALSE, sizeof(LineColumn));
    g_array_append_vals(before, (LineColumn[]){{10, 5}, {11, 9}, {UINT32_MAX, 1}}, 3);
    g_array_append_vals(after, (LineColumn[]){{20, 5}, {21, 7}, {1, 1}}, 3);
    g_autoptr(GHashTable) map = lines_align(before, after);
    assert_int_equal(g_hash_table_size(map), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edited_and_half_sampled_functions_align),
        cmocka_unit_test(one_chance_likeness_is_no_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
