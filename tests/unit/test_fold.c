#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "report/paths/fold.h"

/* Folds letters. A loop prefers to start at an early letter. */
static GArray *fold_text(const char *text)
{
    size_t count = strlen(text);
    g_autofree uint32_t *symbols = g_new(uint32_t, count + 1);
    g_autofree uint64_t *costs = g_new(uint64_t, count + 1);
    for (size_t i = 0; i < count; i++)
        costs[i] = symbols[i] = (guchar)text[i];
    return fold_repeats(symbols, costs, count);
}

static void assert_folds_to(const char *text, const char *expected)
{
    g_autoptr(GArray) tokens = fold_text(text);
    g_autoptr(GString) folded = g_string_new(NULL);
    for (guint i = 0; i < tokens->len; i++) {
        FoldToken token = g_array_index(tokens, FoldToken, i);
        if (token.kind == FOLD_CLOSE)
            g_string_append_printf(folded, ")%u", token.value);
        else
            g_string_append_c(folded, token.kind == FOLD_OPEN ? '(' : text[token.value]);
    }
    assert_string_equal(folded->str, expected);
}

static void test_loops_fold_and_nest(G_GNUC_UNUSED void **state)
{
    assert_folds_to("", "");
    assert_folds_to("abc", "abc");
    assert_folds_to("aaaaaaaaaaaa", "(a)12");
    assert_folds_to("xababab", "x(ab)3");
    assert_folds_to("abbbcabbbcd", "(a(b)3c)2d");
    assert_folds_to("aabaabcaabaabc", "(((a)2b)2c)2");
}

static void test_a_loop_starts_at_its_top(G_GNUC_UNUSED void **state)
{
    assert_folds_to("bcabcabc", "bc(abc)2");
}

static void append_random_loops(GRand *random, GString *text, int depth)
{
    for (int part = g_rand_int_range(random, 1, 4); part > 0; part--) {
        g_autoptr(GString) body = g_string_new(NULL);
        if (depth > 0 && g_rand_boolean(random))
            append_random_loops(random, body, depth - 1);
        else
            g_string_append_c(body, 'a' + g_rand_int_range(random, 0, 3));
        for (int turn = g_rand_int_range(random, 1, 4); turn > 0; turn--)
            g_string_append(text, body->str);
    }
}

static void unfold(const char *text, const GArray *tokens, guint *at, GString *result)
{
    while (*at < tokens->len) {
        FoldToken token = g_array_index(tokens, FoldToken, (*at)++);
        if (token.kind == FOLD_CLOSE)
            return;
        if (token.kind == FOLD_ITEM) {
            g_string_append_c(result, text[token.value]);
            continue;
        }
        g_autoptr(GString) body = g_string_new(NULL);
        unfold(text, tokens, at, body);
        assert_true(token.value >= 2);
        assert_int_equal(g_array_index(tokens, FoldToken, *at - 1).value, token.value);
        for (uint32_t turn = 0; turn < token.value; turn++)
            g_string_append(result, body->str);
    }
}

static void test_folding_loses_nothing_and_leaves_no_repeat(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 1000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        append_random_loops(random, text, 2);
        g_autoptr(GArray) tokens = fold_text(text->str);
        g_autoptr(GString) unfolded = g_string_new(NULL);
        unfold(text->str, tokens, &(guint){0}, unfolded);
        assert_string_equal(unfolded->str, text->str);

        const FoldToken *token = (const FoldToken *)tokens->data;
        for (guint i = 1; i < tokens->len; i++)
            if (token[i].kind == FOLD_ITEM && token[i - 1].kind == FOLD_ITEM)
                assert_int_not_equal(text->str[token[i].value], text->str[token[i - 1].value]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_loops_fold_and_nest),
        cmocka_unit_test(test_a_loop_starts_at_its_top),
        cmocka_unit_test(test_folding_loses_nothing_and_leaves_no_repeat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
