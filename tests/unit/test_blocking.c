/* The run-time may stop watching a loop only if the final verdict is sure to be "dependent". */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>

#include "depprof/runtime/blocking.h"

enum {
    ALL_USES = USE_INSTANCE - 1,
    SUM = REDUCE_ADD << SITE_OPERATOR_SHIFT,
    PRODUCT = REDUCE_MULTIPLY << SITE_OPERATOR_SHIFT,
};

static const DependenceEnd ends[] = {
    {0, false},   {SITE_NAMED, false},       {SITE_NAMED, true},       {PRODUCT, false},
    {SUM, false}, {SITE_NAMED | SUM, false}, {SITE_NAMED | SUM, true},
};

static void no_further_evidence_clears_what_surely_blocks(void **state G_GNUC_UNUSED)
{
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    for (unsigned kind = 0; kind <= DEPENDENCE_EXPOSED; kind++) {
        for (size_t i = 0; i < G_N_ELEMENTS(ends) * G_N_ELEMENTS(ends); i++) {
            DependenceEnd source = ends[i / G_N_ELEMENTS(ends)],
                          sink = ends[i % G_N_ELEMENTS(ends)];
            uint32_t uses = dependence_uses(kind, source, sink);
            if (!dependence_surely_blocks(kind, source, sink) ||
                !g_hash_table_add(tried, GUINT_TO_POINTER(uses)))
                continue;
            for (uint32_t more = 0; more <= ALL_USES; more++)
                assert_true(uses_effect(uses | more, REDUCE_ADD) >= EFFECT_NEEDS_REWRITE);
        }
    }
    assert_true(g_hash_table_size(tried) >= 5);
}

static void what_a_clause_may_cure_does_not_surely_block(void **state G_GNUC_UNUSED)
{
    DependenceEnd named = {SITE_NAMED, false}, step = {SITE_NAMED, true}, sum = {SUM, false};
    assert_true(dependence_surely_blocks(DEPENDENCE_FLOW, named, named));
    assert_true(dependence_surely_blocks(DEPENDENCE_EXPOSED, named, named));
    assert_false(dependence_surely_blocks(DEPENDENCE_ANTI, named, named));
    assert_false(dependence_surely_blocks(DEPENDENCE_OUTPUT, named, named));
    for (unsigned kind = 0; kind <= DEPENDENCE_EXPOSED; kind++) {
        assert_false(dependence_surely_blocks(kind, step, step));
        assert_false(dependence_surely_blocks(kind, sum, sum));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_further_evidence_clears_what_surely_blocks),
        cmocka_unit_test(what_a_clause_may_cure_does_not_surely_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
