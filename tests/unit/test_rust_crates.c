/* Finds the crates in Rust's mangled names. */
#include "compiler/profile/rust_crates.h"
#include "tests/support/toolchain.h"

static void names_match_by_the_hashes_of_their_crates(void **state G_GNUC_UNUSED)
{
    g_autoptr(RustCrates) crates = rust_crates_new();
    rust_crates_add(crates,
                    "_RINvCs1234567890a_4core4swapNtCsabcdefghijk_5words3CsvECsABCDEFGHIJK_3app");
    assert_int_equal(rust_crates_match(crates, "_RNvCsABCDEFGHIJK_3app4main"), CRATES_SAME);
    assert_int_equal(rust_crates_match(crates, "_RNvCsABCDEFGHIJL_3app4main"), CRATES_CHANGED);
    assert_int_equal(rust_crates_match(crates, "_RNvCsABCDEFGHIJK_4tool4main"), CRATES_UNKNOWN);
    assert_int_equal(rust_crates_match(crates, "_RINvCsabcdefghijX_5words1fpECsABCDEFGHIJK_3app"),
                     CRATES_CHANGED);
    assert_int_equal(rust_crates_match(crates, "_RNvCs1234567890a_4core4swap"), CRATES_NONE);
    assert_int_equal(rust_crates_match(crates, "parseCsABCDEFGHIJK_3app"), CRATES_NONE);
}

static void any_name_matches_once_it_is_added(void **state G_GNUC_UNUSED)
{
    static const char *const pieces[] = {"Cs", "_", "3", "0", "99999999999999999999", "std", "aB"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned with_crates = 0;
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = g_string_new("_R");
        for (int i = g_rand_int_range(random, 0, 16); i > 0; i--)
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        g_autofree char *name = g_strdup(text->str);
        g_autoptr(RustCrates) crates = rust_crates_new();
        CrateMatch before = rust_crates_match(crates, name);
        rust_crates_add(crates, name);
        assert_int_equal(rust_crates_match(crates, name),
                         before == CRATES_NONE ? CRATES_NONE : CRATES_SAME);
        with_crates += before == CRATES_UNKNOWN;
    }
    assert_true(with_crates > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_match_by_the_hashes_of_their_crates),
        cmocka_unit_test(any_name_matches_once_it_is_added),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
