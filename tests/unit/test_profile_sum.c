/* Marks add up by their kind, and sorted lines are found as a scan would find them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/sorted_lines.h"
#include "compiler/sum/profile_sum.h"

static void add_module(GPtrArray *modules, double weight, double scale, FunctionKey changed)
{
    ModuleProfile *profile = module_profile_new();
    profile->module = module_new("app", "", "");
    profile->weighting = "time";
    profile->weight = weight;
    profile->scale = scale;
    g_array_append_vals(profile->blocks, &(BlockCount){0, 1, 1000}, 1);
    g_array_append_vals(profile->functions,
                        &(ProfiledFunction){instance_new("f", "a.c", 1), .unit = "a.c"}, 1);
    const MarkCount marks[] = {{1, COUNT_OF_BLOCK, 2, 0, 0, 100},
                               {1, COUNT_OF_STEP, 0, 0, 2, 10},
                               {1, SIGNATURE_EDGE, 5, 6, 1, 0},
                               {changed, COUNT_OF_BLOCK, 2, 0, 0, 1}};
    g_array_append_vals(profile->mark_counts, marks, G_N_ELEMENTS(marks));
    g_ptr_array_add(modules, profile);
}

static void counts_add_up_and_steps_and_shapes_do_not(void **state G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) modules = module_profiles_new();
    add_module(modules, 0.1, 10, 2);
    add_module(modules, 2, 100, 3);
    profiles_weigh(modules);
    profiles_align(modules);
    g_autoptr(ModuleProfile) sum = profiles_add(modules);
    const MarkCount expected[] = {
        {1, COUNT_OF_BLOCK, 2, 0, 0, 210}, {1, COUNT_OF_STEP, 0, 0, 2, 20},
        {1, COUNT_OF_STEP, 1, 0, 2, 1},    {1, SIGNATURE_EDGE, 5, 6, 1, 0},
        {2, COUNT_OF_BLOCK, 2, 0, 0, 1},   {3, COUNT_OF_BLOCK, 2, 0, 0, 2}};
    assert_int_equal(sum->mark_counts->len, G_N_ELEMENTS(expected));
    assert_memory_equal(sum->mark_counts->data, expected, sizeof expected);
    assert_float_equal(sum->scale, (100.0 + 2000) / (100 + 10), 1e-3);
}

static char *random_word(GRand *random)
{
    GString *word = g_string_new(NULL);
    for (int left = g_rand_int_range(random, 0, 5); left > 0; left--)
        g_string_append_c(word, "\ta\xe9"[g_rand_int_range(random, 0, 3)]);
    return g_string_free(word, FALSE);
}

static void bisection_finds_what_a_scan_does(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
        for (int i = 0; i < round % 30; i++)
            g_ptr_array_add(lines, random_word(random));
        g_autoptr(GBytes) text = sorted_lines_join(lines);
        g_autofree char *prefix = random_word(random);
        g_autoptr(GPtrArray) found = sorted_lines_find(text, "%s", prefix);
        guint count = 0;
        for (guint i = 0; i < lines->len; i++) {
            if (!g_str_has_prefix(lines->pdata[i], prefix))
                continue;
            assert_true(count < found->len);
            assert_string_equal(found->pdata[count++], (char *)lines->pdata[i] + strlen(prefix));
        }
        assert_int_equal(count, found->len);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_add_up_and_steps_and_shapes_do_not),
        cmocka_unit_test(bisection_finds_what_a_scan_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
