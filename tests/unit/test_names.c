#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "report/symbols/function_name.h"

static void test_short_names(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"main", "main"},
        {"deflate.part.0", "deflate.part.0"},
        {"int ns::Box<int>::get<2>(long) const [clone .cold]", "ns::Box::get"},
        {"(anonymous namespace)::step(int)", "step"},
        {"std::vector<int, std::allocator<int> >::operator[]", "std::vector::operator[]"},
        {"std::less<int>::operator()(int const&, int const&) const", "std::less::operator()"},
        {"std::operator<< <std::char_traits<char> >", "std::operator<<"},
        {"Box::operator->()", "Box::operator->"},
        {"operator new(unsigned long)", "operator new"},
        {"main::{lambda(int)#1}::operator()(int) const", "main::{lambda(int)#1}::operator()"},
        {"run(int) const::Local::go()", "run::Local::go"},
        {"name[abi:cxx11]()", "name"},
        {"<alloc::Vec<T> as Drop>::drop", "<alloc::Vec<T> as Drop>::drop"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = name_shorten(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

static void test_ways_to_type_a_name(G_GNUC_UNUSED void **state)
{
    const char *name = "int ns::Box<int>::get(long, char const*) const";
    assert_true(name_matches(name, name));
    assert_true(name_matches(name, "get"));
    assert_true(name_matches(name, "Box::get"));
    assert_true(name_matches(name, "ns::Box<int>::get"));
    assert_true(name_matches(name, "Box::get(long,char const *)"));
    assert_false(name_matches(name, "et"));
    assert_false(name_matches(name, "Box"));
    assert_false(name_matches(name, "Box<long>::get"));
    assert_false(name_matches(name, "get(int)"));

    assert_true(name_matches("ns::Box<int>::get", "Box::get(long) const"));
    assert_true(name_matches("Less::operator()", "operator()"));
    assert_true(name_matches("Less::operator()", "Less::operator()(int, int)"));
    assert_true(name_matches("deflate.part.0", "deflate"));
    assert_false(name_matches("deflate", "deflate.part.0"));
    assert_false(name_matches("liblzma.so.5+0x10", "liblzma.so.5+0x20"));
    assert_false(name_matches("liblzma.so.5+0x10", "liblzma"));
}

static void test_suggestions(G_GNUC_UNUSED void **state)
{
    const char *const names[] = {
        "main", "ns::Parser::parse<int>", "ns::Parser::parse<long>", "parse_header", "deflate",
        NULL};
    g_autofree char *for_typo = name_suggest(names, "defalte");
    assert_string_equal(for_typo, "deflate");
    g_autofree char *for_part = name_suggest(names, "Pars");
    assert_string_equal(for_part, "ns::Parser::parse, parse_header");
    assert_null(name_suggest(names, "something_else"));
}

static void test_any_text_matches_itself_and_its_short_form(G_GNUC_UNUSED void **state)
{
    static const char *const parts[] = {"a", "::", "<", ">", "(", ")",    "[",
                                        "]", "{",  "}", " ", ".", "\xff", "operator"};
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) name = g_string_new(NULL);
        for (int i = g_rand_int_range(random, 1, 10); i > 0; i--)
            g_string_append(name, parts[g_rand_int_range(random, 0, G_N_ELEMENTS(parts))]);
        g_autofree char *short_name = name_shorten(name->str);
        assert_in_range(strlen(short_name), 1, name->len);
        assert_true(name_matches(name->str, name->str));
        assert_true(name_matches(name->str, short_name));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_short_names),
        cmocka_unit_test(test_ways_to_type_a_name),
        cmocka_unit_test(test_suggestions),
        cmocka_unit_test(test_any_text_matches_itself_and_its_short_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
