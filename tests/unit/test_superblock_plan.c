/* What the planner removes, against every input of random paths over small integers. */
#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "compiler/plugin/superblocks/planner.h"
#include "compiler/plugin/superblocks/precondition.h"

enum {
    VALUES = 64,
    BLOCKS = 12,
    INPUT_BITS = 8,
    BUDGET = 1000,
};

static const IntegerType byte = {INPUT_BITS, false};

typedef struct {
    PathValue values[VALUES];
    PathBlock blocks[BLOCKS];
    PathCode code;
} Made;

static Integer compute(Operation operation, Integer operand, Integer constant, IntegerType type)
{
    switch (operation) {
    case OPERATION_ADD:
        return integer_wrap(operand + constant, type);
    case OPERATION_AND:
        return integer_wrap(operand & constant, type);
    case OPERATION_XOR:
        return integer_wrap(operand ^ constant, type);
    case OPERATION_SHIFT_RIGHT:
        return operand >> constant;
    case OPERATION_REMAINDER:
        return operand % constant;
    default:
        return integer_wrap(operand, type);
    }
}

static bool fits(AbstractValue known, Integer value)
{
    return known.low <= value && value <= known.high &&
           ((uint64_t)value & known.mask) == known.bits &&
           (!known.modulus || integer_residue(value, known.modulus) == known.residue);
}

static IntegerType random_type(GRand *random)
{
    static const uint8_t precisions[] = {5, 8, 8, 32, 64};
    return (IntegerType){precisions[g_rand_int_range(random, 0, 5)], g_rand_boolean(random)};
}

static PathValue random_step(GRand *random, IntegerType type, uint32_t operand)
{
    Operation operation = g_rand_int_range(random, 0, OPERATION_REMAINDER + 1);
    Integer constant = integer_wrap(g_rand_int_range(random, -9, 17), type);
    if (operation == OPERATION_SHIFT_RIGHT || operation == OPERATION_REMAINDER)
        constant = g_rand_int_range(random, 1, 5);
    if (type.precision > 16 && operation != OPERATION_SHIFT_RIGHT && g_rand_boolean(random))
        constant *= 90; /* more than a narrower operand can hold */
    return (PathValue){VALUE_COMPUTED,
                       operation == OPERATION_CAST ? random_type(random) : type,
                       operation,
                       operand,
                       0,
                       constant};
}

/* Values near the limits of wide types, which no exhaustive test reaches. */
static void an_abstract_value_holds_through_any_operations(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 50000; trial++) {
        IntegerType type = random_type(random);
        AbstractValue all = abstract_top(type);
        Integer near = (Integer[]){all.low, 0, all.high}[g_rand_int_range(random, 0, 3)];
        Integer value = integer_wrap(near + g_rand_int_range(random, -20, 20), type);
        uint64_t mask = g_rand_int(random) & integer_mask(type) & 0xff;
        uint32_t modulus = g_rand_int_range(random, 0, 7);
        AbstractValue said = {value - g_rand_int_range(random, 0, 30),
                              value + g_rand_int_range(random, 0, 30),
                              mask,
                              (uint64_t)value & mask,
                              modulus,
                              modulus ? integer_residue(value, modulus) : 0};
        AbstractValue known = abstract_meet(all, said, type);
        for (int i = 0; i < 4; i++) {
            assert_true(fits(known, value));
            assert_true(abstract_compare(known, abstract_constant(value)) & ORDER_EQUAL);
            PathValue step = random_step(random, type, 0);
            type = step.type;
            known = abstract_apply(step.operation, known, step.constant, type);
            value = compute(step.operation, value, step.constant, type);
        }
    }
}

static void evaluate(const PathCode *code, Integer input, Integer *results)
{
    for (uint32_t i = 0; i < code->value_count; i++) {
        const PathValue *value = &code->values[i];
        if (value->kind == VALUE_COMPUTED)
            results[i] =
                compute(value->operation, results[value->operand], value->constant, value->type);
        else
            results[i] =
                value->kind == VALUE_OPAQUE ? integer_wrap(input, value->type) : value->constant;
    }
}

static unsigned order_of(Integer left, Integer right)
{
    return left < right ? ORDER_LESS : left == right ? ORDER_EQUAL : ORDER_GREATER;
}

static uint32_t add(Made *made, PathValue value)
{
    made->values[made->code.value_count] = value;
    return made->code.value_count++;
}

static void begin(Made *made, IntegerType type)
{
    *made = (Made){.code = {made->values, 0, made->blocks, 0}};
    add(made, (PathValue){VALUE_OPAQUE, type, .operand = 0});
}

static void add_test(Made *made, uint32_t left, unsigned orders, Integer constant)
{
    uint32_t right =
        add(made, (PathValue){VALUE_CONSTANT, made->values[left].type, .constant = constant});
    made->blocks[made->code.block_count++] = (PathBlock){.count = 1000,
                                                         .size = 2,
                                                         .joins = true,
                                                         .comparisons = {{left, right, orders}},
                                                         .comparison_count = 1};
}

static SuperblockPlan plan(Made *made, uint32_t budget)
{
    made->blocks[made->code.block_count] =
        (PathBlock){.count = made->blocks[made->code.block_count - 1].count};
    made->code.block_count++;
    return superblock_plan(&made->code, budget);
}

/* The path of one input. */
static void make_random_path(GRand *random, Made *made)
{
    begin(made, (IntegerType){INPUT_BITS, g_rand_boolean(random)});
    Integer input = g_rand_int(random), results[VALUES] = {0};
    while (made->code.block_count < BLOCKS - 1) {
        uint32_t left = 0;
        for (int steps = g_rand_int_range(random, 0, 4); steps > 0; steps--)
            left = add(made, random_step(random, made->values[left].type, left));
        evaluate(&made->code, input, results);
        Integer constant = integer_wrap(results[left] + g_rand_int_range(random, -2, 3) *
                                                            g_rand_int_range(random, 0, 20),
                                        made->values[left].type);
        add_test(made, left,
                 order_of(results[left], constant) | 1U << g_rand_int_range(random, 0, 3),
                 constant);
    }
}

/* As the compiled guard would say, whose constants are cut to its width. */
static bool passes(AbstractValue guard, IntegerType type, Integer value)
{
    GuardTest tests[MAX_GUARD_TESTS];
    IntegerType width = {type.precision, false};
    bool all = true;
    for (unsigned i = guard_tests(guard, type, tests); i-- > 0;) {
        Integer result = compute(tests[i].operation, integer_wrap(value, width),
                                 integer_wrap(tests[i].constant, width), width);
        Integer bound = integer_wrap(tests[i].bound, width);
        all &= tests[i].operation == OPERATION_ADD ? result <= bound : result == bound;
    }
    return all;
}

static void check_every_input(const Made *made, SuperblockPlan found)
{
    for (int input = 0; found.verdict == PLAN_MADE && input < 1 << INPUT_BITS; input++) {
        Integer results[VALUES];
        evaluate(&made->code, input, results);
        for (const PathBlock *at = &made->blocks[found.fork]; at <= &made->blocks[found.last];
             at++) {
            Comparison test = at->comparisons[0];
            bool stays = order_of(results[test.left], results[test.right]) & test.orders;
            if ((at->decision == BRANCH_GUARDED &&
                 !passes(at->guard, made->values[at->guarded_value].type,
                         results[at->guarded_value])) ||
                (at->decision == BRANCH_KEPT && !stays))
                break;
            assert_true(stays);
        }
    }
}

static void a_removed_branch_would_have_stayed_on_the_path(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    unsigned folded = 0;
    for (int trial = 0; trial < 1000; trial++) {
        Made made;
        make_random_path(random, &made);
        SuperblockPlan found = plan(&made, BUDGET);
        folded += found.folded;
        check_every_input(&made, found);
    }
    assert_true(folded > 3000);
}

static void make_bit_tests(Made *made)
{
    begin(made, byte);
    for (int bit = 0; bit < INPUT_BITS; bit++)
        add_test(made,
                 add(made, (PathValue){VALUE_COMPUTED, byte, OPERATION_AND, .constant = 1 << bit}),
                 bit % 2 ? ORDER_EQUAL : ORDER_LESS | ORDER_GREATER, 0);
}

static void tests_of_bits_become_one_mask(void **state G_GNUC_UNUSED)
{
    Made made;
    make_bit_tests(&made);
    SuperblockPlan found = plan(&made, BUDGET);
    assert_int_equal(found.guarded, 1);
    assert_int_equal(found.folded, INPUT_BITS - 1);
    assert_int_equal(made.blocks[0].guard.mask, 0xff);
    assert_int_equal(made.blocks[0].guard.bits, 0x55);
}

static void a_guard_answers_only_for_what_the_budget_lets_be_copied(void **state G_GNUC_UNUSED)
{
    Made made;
    make_bit_tests(&made);
    SuperblockPlan found = plan(&made, 8);
    assert_int_equal(found.size, 8);
    assert_int_equal(__builtin_popcountll(made.blocks[found.fork].guard.mask), 5);
}

static void independent_tests_are_not_merged(void **state G_GNUC_UNUSED)
{
    Made made;
    make_bit_tests(&made);
    for (int i = 1; i < INPUT_BITS; i++)
        made.blocks[i].count = made.blocks[i - 1].count * 0.8;
    assert_int_not_equal(plan(&made, BUDGET).verdict, PLAN_MADE);
}

static void a_few_branches_do_not_pay_for_much_code(void **state G_GNUC_UNUSED)
{
    Made made;
    make_bit_tests(&made);
    for (int i = 0; i < INPUT_BITS; i++)
        made.blocks[i].size = 50;
    assert_int_equal(plan(&made, BUDGET).verdict, PLAN_TOO_LITTLE_GAIN);
}

static void a_period_of_three_is_followed_short_of_overflow(void **state G_GNUC_UNUSED)
{
    const IntegerType type = {32, true};
    Made made;
    begin(&made, type);
    for (int round = 0; round < 6; round++) {
        uint32_t counter =
            add(&made, (PathValue){VALUE_COMPUTED, type, OPERATION_ADD, .constant = round});
        add_test(&made,
                 add(&made, (PathValue){VALUE_COMPUTED, type, OPERATION_REMAINDER, counter,
                                        .constant = 3}),
                 round % 3 ? ORDER_LESS | ORDER_GREATER : ORDER_EQUAL, 0);
    }
    assert_int_equal(plan(&made, BUDGET).folded, 5);
    assert_int_equal(made.blocks[0].guard.modulus, 3);
    assert_true(made.blocks[0].guard.low == 0 && made.blocks[0].guard.high <= INT32_MAX - 5);
}

static void a_modulus_wider_than_its_value_is_not_cut_short(void **state G_GNUC_UNUSED)
{
    const IntegerType wide = {32, true};
    Made made;
    begin(&made, byte);
    for (int round = 0; round < 8; round++) {
        uint32_t at = add(&made, (PathValue){VALUE_COMPUTED, wide, OPERATION_CAST, .operand = 0});
        at = add(&made,
                 (PathValue){VALUE_COMPUTED, wide, OPERATION_ADD, at, .constant = 200 + round});
        at =
            add(&made, (PathValue){VALUE_COMPUTED, wide, OPERATION_REMAINDER, at, .constant = 360});
        add_test(&made, at, ORDER_EQUAL, 210 + round);
    }
    SuperblockPlan found = plan(&made, BUDGET);
    check_every_input(&made, found);
}

/* A stale profile may list a path that no run can take. */
static void contradictory_tests_give_no_empty_guard(void **state G_GNUC_UNUSED)
{
    const IntegerType type = {INPUT_BITS, true};
    Made made;
    begin(&made, type);
    uint32_t eighth =
        add(&made, (PathValue){VALUE_COMPUTED, type, OPERATION_SHIFT_RIGHT, .constant = 3});
    uint32_t cast =
        add(&made, (PathValue){VALUE_COMPUTED, byte, OPERATION_CAST, .operand = eighth});
    uint32_t top =
        add(&made, (PathValue){VALUE_COMPUTED, byte, OPERATION_SHIFT_RIGHT, cast, .constant = 2});
    add_test(&made, cast, ORDER_LESS, 0);
    add_test(&made, top, ORDER_GREATER, 7);
    add_test(&made, 0, ORDER_EQUAL | ORDER_GREATER, -1);
    add_test(&made, eighth, ORDER_GREATER, 9);
    add_test(&made, top, ORDER_EQUAL | ORDER_GREATER, 4);
    add_test(&made, top, ORDER_EQUAL | ORDER_LESS, 5);
    add_test(&made, 0, ORDER_EQUAL | ORDER_GREATER, 7);
    check_every_input(&made, plan(&made, BUDGET));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_abstract_value_holds_through_any_operations),
        cmocka_unit_test(a_removed_branch_would_have_stayed_on_the_path),
        cmocka_unit_test(tests_of_bits_become_one_mask),
        cmocka_unit_test(a_guard_answers_only_for_what_the_budget_lets_be_copied),
        cmocka_unit_test(independent_tests_are_not_merged),
        cmocka_unit_test(a_few_branches_do_not_pay_for_much_code),
        cmocka_unit_test(a_period_of_three_is_followed_short_of_overflow),
        cmocka_unit_test(a_modulus_wider_than_its_value_is_not_cut_short),
        cmocka_unit_test(contradictory_tests_give_no_empty_guard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
