/* Floating point against the CPU, with the rounding mode unknown and with the usual one. */
#include <fenv.h>
#include <math.h>

#include "collector/interpreter/floating.h"
#include "collector/interpreter/x86/flags.h"
#include "tests/support/random_code.h"
#include "tests/support/toolchain.h"

enum {
    TRIALS = 300000,
};

typedef union {
    uint64_t bits;
    double wide;
    float narrow;
} Number;

/* GCC's inline forms of these assume the usual rounding, and give -0 for 0 in another. */
static double call(double (*volatile function)(double), double number)
{
    return function(number);
}

#define ON_THE_CPU(name, Type, field)                                                              \
    static uint64_t name(FloatOperation operation, Number a, Number b)                             \
    {                                                                                              \
        volatile Type x = a.field, y = b.field;                                                    \
        volatile Type results[FLOAT_ROUND + 1] = {                                                 \
            [FLOAT_ADD] = x + y,                                                                   \
            [FLOAT_SUBTRACT] = x - y,                                                              \
            [FLOAT_MULTIPLY] = x * y,                                                              \
            [FLOAT_DIVIDE] = x / y,                                                                \
            [FLOAT_MINIMUM] = x < y ? x : y,                                                       \
            [FLOAT_MAXIMUM] = x > y ? x : y,                                                       \
            [FLOAT_ROOT] = (Type)sqrt((double)y),                                                  \
            [FLOAT_FLOOR] = (Type)call(floor, y),                                                  \
            [FLOAT_CEILING] = (Type)call(ceil, y),                                                 \
            [FLOAT_TRUNCATE] = (Type)call(trunc, y),                                               \
            [FLOAT_ROUND] = (Type)call(rint, y),                                                   \
            [FLOAT_CONVERT] = y,                                                                   \
            [FLOAT_FROM_INTEGER] = (Type)(int64_t)b.bits,                                          \
        };                                                                                         \
        Number result = {0};                                                                       \
        result.field = results[operation];                                                         \
        return result.bits;                                                                        \
    }
ON_THE_CPU(double_on_cpu, double, wide)
ON_THE_CPU(single_on_cpu, float, narrow)

static Number random_number(GRand *random, bool is_single, Number near)
{
    Number number = {random_operand(random)};
    double usual = ldexp(g_rand_int_range(random, -999, 999), g_rand_int_range(random, -40, 40));
    usual /= g_rand_boolean(random) ? 1 : 7;
    int kind = g_rand_int_range(random, 0, 4);
    if (kind == 0)
        number.bits = near.bits + g_rand_int_range(random, -3, 4);
    else if (kind > 1 && is_single)
        number.narrow = (float)usual;
    else if (kind > 1)
        number.wide = usual;
    return number;
}

static Value blurred(GRand *random, Number number)
{
    uint64_t unknown = g_rand_int_range(random, 0, 3) ? 0 : random_operand(random);
    return (Value){number.bits ^ (random_operand(random) & unknown), unknown};
}

static const int modes[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};

static void results_hold_in_every_mode(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int known = 0;
    for (int i = 0; i < TRIALS; i++) {
        FloatOperation operation = g_rand_int_range(random, 0, FLOAT_TO_INTEGER + 1);
        operation = operation == FLOAT_TO_INTEGER ? FLOAT_ROUND : operation;
        bool is_single = g_rand_boolean(random);
        uint64_t shift = is_single ? 32 : 0;
        Number a = random_number(random, is_single, (Number){0});
        Number b = random_number(random, is_single, a);
        Value ours =
            float_result(&(Uop){.aux = operation}, blurred(random, a), blurred(random, b), shift,
                         operation == FLOAT_FROM_INTEGER ? 0 : shift, ROUNDING_UNKNOWN);
        fesetround(modes[i % 4]);
        uint64_t real = (is_single ? single_on_cpu : double_on_cpu)(operation, a, b);
        fesetround(FE_TONEAREST);
        if (((ours.bits ^ real) & ~ours.unknown) << shift)
            fail_msg("operation %d on %#lx and %#lx gave %#llx, not %#lx", operation, a.bits,
                     b.bits, ours.bits, real);
        known += !ours.unknown;
    }
    assert_true(known > TRIALS / 6);
}

static void comparisons_and_truncation_hold(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    int decided = 0;
    for (int i = 0; i < TRIALS; i++) {
        Number a = random_number(random, false, (Number){0}), b = random_number(random, false, a);
        Value flags = flags_of_order(float_order(blurred(random, a), blurred(random, b), 0));
        uint64_t real =
            !(a.wide >= b.wide) * FLAG_CARRY | !islessgreater(a.wide, b.wide) * FLAG_ZERO;
        assert_int_equal((flags.bits ^ real) & ~flags.unknown, 0);
        decided += !flags.unknown;

        Value whole = float_result(&(Uop){.aux = FLOAT_TO_INTEGER}, (Value){0, 0},
                                   blurred(random, b), 0, 0, ROUNDING_UNKNOWN);
        assert_true(whole.unknown || (int64_t)whole.bits == (int64_t)b.wide);
    }
    assert_true(decided > TRIALS / 4);
}

static bool is_usual(Number number, bool is_single)
{
    double size = fabs(is_single ? number.narrow : number.wide);
    return size == 0 || (size > 1e-12 && size < 1e12);
}

static void exact_results_are_the_cpus(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int i = 0; i < 4 * TRIALS; i++) {
        Uop uop = {.aux = g_rand_int_range(random, 0, FLOAT_ROUND + 1)};
        if (uop.aux == FLOAT_COMPARE || uop.aux == FLOAT_TO_INTEGER)
            continue;
        bool is_single = g_rand_boolean(random);
        uint64_t shift = is_single ? 32 : 0;
        Number a = random_number(random, is_single, (Number){0});
        Number b = random_number(random, is_single, a);
        b.bits ^= g_rand_boolean(random) ? SIGN_BIT >> shift : 0;
        Value ours = float_result(&uop, (Value){a.bits, 0}, (Value){b.bits, 0}, shift,
                                  uop.aux == FLOAT_FROM_INTEGER ? 0 : shift, ROUNDING_NEAREST);
        Number real = {(is_single ? single_on_cpu : double_on_cpu)(uop.aux, a, b)};
        bool is_owed =
            is_usual(a, is_single) && is_usual(b, is_single) && is_usual(real, is_single);
        if (ours.unknown ? is_owed : (ours.bits ^ real.bits) << shift != 0)
            fail_msg("operation %d on %#lx and %#lx gave %#llx, not %#lx", uop.aux, a.bits, b.bits,
                     ours.bits, real.bits);
    }
}

static void fused_results_are_rounded_once(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int i = 0; i < 4 * TRIALS; i++) {
        bool is_single = g_rand_boolean(random);
        uint64_t shift = is_single ? 32 : 0;
        Number a = random_number(random, is_single, (Number){0});
        Number b = random_number(random, is_single, a), real = {0};
        Number product = {(is_single ? single_on_cpu : double_on_cpu)(FLOAT_MULTIPLY, a, b)};
        Number c = random_number(random, is_single, product);
        int negations = g_rand_int_range(random, 0, 4);
        int sign_a = negations & FUSED_NEGATES_PRODUCT ? -1 : 1;
        int sign_c = negations & FUSED_NEGATES_ADDEND ? -1 : 1;
        if (is_single)
            real.narrow = fmaf((float)sign_a * a.narrow, b.narrow, (float)sign_c * c.narrow);
        else
            real.wide = fma(sign_a * a.wide, b.wide, sign_c * c.wide);
        Value ours = fused_result(negations, (Value){a.bits, 0}, (Value){b.bits, 0},
                                  (Value){c.bits, 0}, shift, ROUNDING_NEAREST);
        bool is_owed = is_usual(a, is_single) && is_usual(b, is_single) && is_usual(c, is_single) &&
                       is_usual(real, is_single);
        if (ours.unknown ? is_owed : (ours.bits ^ real.bits) << shift != 0)
            fail_msg("%#lx, %#lx and %#lx with signs %d gave %#llx, not %#lx", a.bits, b.bits,
                     c.bits, negations, ours.bits, real.bits);
    }
}

/* Small whole numbers, as counters are. Only the sign of a zero can depend on the mode. */
static void what_needs_no_rounding_is_known_in_every_mode(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int i = 0; i < TRIALS; i++) {
        Number n[3];
        Value v[3];
        for (int j = 0; j < 3; j++) {
            n[j].wide = g_rand_int_range(random, 0, 5) * (g_rand_boolean(random) ? 1.0 : -1.0);
            v[j] = (Value){n[j].bits, 0};
        }
        Uop uop = {.aux = g_rand_int_range(random, FLOAT_ADD, FLOAT_MULTIPLY + 1)};
        Value ours[] = {float_result(&uop, v[0], v[1], 0, 0, ROUNDING_UNKNOWN),
                        fused_result(0, v[0], v[1], v[2], 0, ROUNDING_UNKNOWN)};
        fesetround(modes[i % 4]);
        volatile double factor = n[0].wide;
        volatile Number real[] = {{double_on_cpu(uop.aux, n[0], n[1])},
                                  {.wide = fma(factor, n[1].wide, n[2].wide)}};
        fesetround(FE_TONEAREST);
        for (int j = 0; j < 2; j++) {
            assert_int_equal((ours[j].bits ^ real[j].bits) & ~ours[j].unknown, 0);
            assert_int_equal(ours[j].unknown & ~(real[j].wide == 0 ? SIGN_BIT : 0), 0);
            assert_int_not_equal(float_order(ours[j], v[2], 0), 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_hold_in_every_mode),
        cmocka_unit_test(comparisons_and_truncation_hold),
        cmocka_unit_test(exact_results_are_the_cpus),
        cmocka_unit_test(fused_results_are_rounded_once),
        cmocka_unit_test(what_needs_no_rounding_is_known_in_every_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
