#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "report/paths/expand.h"

/* A loop at 0x100 calls a leaf with no branch, and then `test` twice; a tail call follows it. */
enum {
    CALL_LEAF,
    CALL_TEST,
    CALL_TEST_AGAIN,
    LOOP,
    EXIT,
    TAIL_CALL,
    LEAF_RETURNS,
    LEAF_RETURNS_ELSEWHERE,
    TEST,
    TEST_RETURNS,
    TEST_RETURNS_AGAIN,
    TEST_RETURNS_ELSEWHERE,
    CALL_TEST_ELSEWHERE,
};

static const Transfer program[] = {
    [CALL_LEAF] = {0x100, 0x200, TRANSFER_CALL, 5},
    [CALL_TEST] = {0x110, 0x300, TRANSFER_CALL, 5},
    [CALL_TEST_AGAIN] = {0x120, 0x300, TRANSFER_CALL, 5},
    [LOOP] = {0x130, 0x100, TRANSFER_TAKEN, 2},
    [EXIT] = {0x130, 0x132, TRANSFER_NOT_TAKEN, 2},
    [TAIL_CALL] = {0x140, 0x300, TRANSFER_JUMP, 5},
    [LEAF_RETURNS] = {0x208, 0x105, TRANSFER_RETURN, 1},
    [LEAF_RETURNS_ELSEWHERE] = {0x208, 0x405, TRANSFER_RETURN, 1},
    [TEST] = {0x304, 0x310, TRANSFER_TAKEN, 2},
    [TEST_RETURNS] = {0x318, 0x115, TRANSFER_RETURN, 1},
    [TEST_RETURNS_AGAIN] = {0x318, 0x125, TRANSFER_RETURN, 1},
    [TEST_RETURNS_ELSEWHERE] = {0x318, 0x415, TRANSFER_RETURN, 1},
    [CALL_TEST_ELSEWHERE] = {0x420, 0x300, TRANSFER_CALL, 5},
};

typedef struct {
    const uint32_t *steps;
    size_t count;
} Steps;

#define STEPS(...)                                                                                 \
    ((Steps){(uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t)})

static void assert_expansion(Scope scope, bool is_loop, Steps edges, Steps expected)
{
    g_autoptr(GArray) transfers = g_array_new(FALSE, FALSE, sizeof(Transfer));
    g_array_append_vals(transfers, program, G_N_ELEMENTS(program));
    g_autoptr(GArray) steps = path_expand(transfers, scope, edges.steps, edges.count, is_loop);
    assert_int_equal(steps->len, expected.count);
    assert_memory_equal(steps->data, expected.steps, expected.count * sizeof *expected.steps);
}

static void test_returns_follow_their_calls(G_GNUC_UNUSED void **state)
{
    assert_expansion(
        SCOPE_PROGRAM, false, STEPS(LOOP, TEST, TEST),
        STEPS(LOOP, CALL_LEAF, LEAF_RETURNS, CALL_TEST, TEST, TEST_RETURNS, CALL_TEST_AGAIN, TEST));
}

static void test_the_next_edge_settles_a_return(G_GNUC_UNUSED void **state)
{
    assert_expansion(SCOPE_PROGRAM, false, STEPS(TEST, EXIT, TEST),
                     STEPS(TEST, TEST_RETURNS_AGAIN, EXIT, TAIL_CALL, TEST));
}

static void test_a_return_that_could_go_two_ways_is_not_guessed(G_GNUC_UNUSED void **state)
{
    assert_expansion(SCOPE_PROGRAM, false, STEPS(TEST, TEST), STEPS(TEST, UNKNOWN_STEPS, TEST));
}

static void test_a_loop_knows_the_calls_of_its_last_turn(G_GNUC_UNUSED void **state)
{
    assert_expansion(SCOPE_PROGRAM, true, STEPS(TEST, TEST, LOOP),
                     STEPS(TEST, TEST_RETURNS, CALL_TEST_AGAIN, TEST, TEST_RETURNS_AGAIN, LOOP,
                           CALL_LEAF, LEAF_RETURNS, CALL_TEST));
}

static void test_function_scope_steps_over_calls(G_GNUC_UNUSED void **state)
{
    assert_expansion(SCOPE_FUNCTION, true, STEPS(LOOP),
                     STEPS(LOOP, CALL_LEAF, CALL_TEST, CALL_TEST_AGAIN));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_returns_follow_their_calls),
        cmocka_unit_test(test_the_next_edge_settles_a_return),
        cmocka_unit_test(test_a_return_that_could_go_two_ways_is_not_guessed),
        cmocka_unit_test(test_a_loop_knows_the_calls_of_its_last_turn),
        cmocka_unit_test(test_function_scope_steps_over_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
