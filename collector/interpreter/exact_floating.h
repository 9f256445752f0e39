/*
 * Floating point to the last bit, for known operands while the mode is known to round to nearest.
 * Like floating.h, it leaves out NaNs, subnormal numbers, and sums and products of infinities.
 */
#pragma once

#include "collector/interpreter/floating.h"

INLINE bool rounds_to_nearest(const Machine *machine)
{
    Value modes = slot_value(machine, SLOT_MODES);
    return !(((modes.bits ^ MXCSR_NEAREST_WITHOUT_TRAPS) | modes.unknown) &
             MXCSR_ROUNDING_AND_TRAPS);
}

/* `shift` is 32 for a single, here and below. */
INLINE Ordered exact_number(Value value, __u64 shift)
{
    __u64 top = value.bits << shift, size = (top & ~SIGN_BIT) >> shift;
    if (shift)
        size = widened(size);
    if (value.unknown << shift || size > (__u64)INFINITE || size - 1 < MANTISSA_ONE - 1)
        return NO_NUMBER;
    return with_sign(size, top);
}

INLINE __u64 leading_zero_count(__u64 bits)
{
    /* Most results have at most two. */
    if (bits >> 61)
        return 0x58 >> (bits >> 61) * 2 & 3;
    return 64 - count_ones(smear_down(bits));
}

/* `zero` has the sign that a result of 0 takes in its top bit. */
INLINE Value nearest(Unrounded x, __u64 zero, __u64 shift)
{
    if (!x.mantissa)
        return (Value){(zero & SIGN_BIT) >> shift, 0};
    __u64 zeros = leading_zero_count(x.mantissa);
    __u64 mantissa = x.mantissa << (zeros & 63);
    __u64 exponent = x.exponent - zeros - (shift ? SINGLE_EXPONENT_OFFSET : 0);
    if (exponent - 1 >= (shift ? 0xfd : 0x7fd))
        return UNKNOWN_VALUE;
    __u64 spare = SPARE_BITS + (shift ? SINGLE_SHORTFALL : 0), kept = mantissa >> spare;
    __u64 rest = mantissa & ~(ALL_BITS << spare);
    kept += (rest + ((__u64)1 << (spare - 1)) - 1 + kept % 2) >> spare;
    return (Value){(((exponent - 1) << (63 - spare)) + kept) | (x.sign & SIGN_BIT) >> shift, 0};
}

INLINE Ordered nearest_whole(Ordered x)
{
    __u64 size = magnitude(x), half = (__u64)(EXPONENT_BIAS - 1) << 52;
    if (size < half + MANTISSA_ONE)
        return whole(x, size > half);
    __u64 power = (size >> 52) - EXPONENT_BIAS;
    if (power >= 52)
        return x;
    __u64 fraction = (MANTISSA_ONE - 1) >> power;
    return with_sign((size + fraction / 2 + (size >> (52 - power) & 1)) & ~fraction, x);
}

/* What needs no rounding: the result is an operand, or a mask. */
INLINE Value exact_choice(const Uop *uop, FloatOperation operation, Value a, Value b, Ordered x,
                          Ordered y)
{
    if (operation != FLOAT_COMPARE)
        return (operation == FLOAT_MINIMUM ? x < y : x > y) ? a : b;
    __u64 order = x < y ? ORDER_LESS : x == y ? ORDER_EQUAL : ORDER_GREATER;
    return (Value){uop->target & order ? ALL_BITS : 0, 0};
}

/* Of finite numbers. The top bits of `sign_a` and `zero` are the operands' signs, which a 0 has
 * too. */
INLINE Value exact_arithmetic(FloatOperation operation, Ordered x, Ordered y, __u64 sign_a,
                              __u64 zero, __u64 shift)
{
    Unrounded exact;
    if (operation == FLOAT_ADD || operation == FLOAT_SUBTRACT) {
        Ordered flip = -(Ordered)(operation == FLOAT_SUBTRACT);
        exact = exact_sum(x, (y ^ flip) - flip);
        zero = sign_a & (zero ^ flip);
    } else if (operation == FLOAT_MULTIPLY || (operation == FLOAT_DIVIDE && y)) {
        exact = operation == FLOAT_MULTIPLY ? exact_product(x, y) : exact_quotient(x, y);
        zero ^= sign_a;
    } else if (operation == FLOAT_DIVIDE || (operation == FLOAT_ROOT && y < 0)) {
        return UNKNOWN_VALUE;
    } else if (operation == FLOAT_ROOT) {
        exact = exact_root(y);
    } else if (operation == FLOAT_TO_INTEGER || operation == FLOAT_TO_NEAREST_INTEGER) {
        y = operation == FLOAT_TO_INTEGER ? y : nearest_whole(y);
        return truncated_integer((Range){y, y}, shift);
    } else {
        exact = unpacked(operation == FLOAT_CONVERT ? y
                         : operation == FLOAT_ROUND ? nearest_whole(y)
                                                    : whole_by(operation, y));
    }
    return nearest(exact, zero, shift);
}

/* The result of a UOP_FLOAT for one element, or else UNKNOWN_VALUE. */
INLINE Value exact_result(const Uop *uop, Value a, Value b, __u64 shift, __u64 from_shift)
{
    FloatOperation operation = uop->aux % FLOAT_PACKED;
    if (operation == FLOAT_FROM_INTEGER) {
        b = value_extend(b, from_shift);
        Unrounded exact = {magnitude(b.bits), EXPONENT_BIAS + 63, b.bits};
        return b.unknown ? UNKNOWN_VALUE : nearest(exact, 0, shift);
    }
    Ordered x = exact_number(a, from_shift), y = exact_number(b, from_shift);
    if (operation >= FLOAT_MINIMUM && operation <= FLOAT_COMPARE && x != NO_NUMBER &&
        y != NO_NUMBER)
        return exact_choice(uop, operation, a, b, x, y);
    if (magnitude(x) >= INFINITE || magnitude(y) >= INFINITE)
        return UNKNOWN_VALUE;
    return exact_arithmetic(operation, x, y, a.bits << from_shift, b.bits << from_shift, shift);
}

typedef struct {
    __u64 high, low;
} Wide;

/* Its lowest bit is set if anything was lost below it. */
INLINE Wide wide_right(Wide x, __u64 count)
{
    if (count >= 64) {
        x = (Wide){0, x.high | any_bit(x.low)};
        count = count < 127 ? count - 64 : 63;
    }
    __u64 up = 63 - count;
    return (Wide){x.high >> count, x.high << up << 1 | x.low >> count | any_bit(x.low << up << 1)};
}

INLINE Wide wide_negated(Wide x)
{
    return (Wide){-x.high - any_bit(x.low), -x.low};
}

/* a * b + c, with nothing rounded. None is 0. */
INLINE Unrounded exact_fused(Ordered a, Ordered b, Ordered c)
{
    Unrounded x = unpacked(a), y = unpacked(b), z = unpacked(c);
    __s64 exponent = x.exponent + y.exponent - EXPONENT_BIAS + 1;
    __s64 top = (exponent > z.exponent ? exponent : z.exponent) + 2;
    __u64 high = multiply_high((Value){x.mantissa, 0}, (Value){y.mantissa, 0}, 0, false).bits;
    Wide product = wide_right((Wide){high, x.mantissa * y.mantissa}, top - exponent);
    Wide addend = wide_right((Wide){z.mantissa, 0}, top - z.exponent);
    if ((a ^ b ^ c) < 0)
        addend = wide_negated(addend);
    Wide sum = {product.high + addend.high, product.low + addend.low};
    sum.high += sum.low < product.low;
    Ordered sign = a ^ b ^ (Ordered)sum.high;
    if (sum.high & SIGN_BIT)
        sum = wide_negated(sum);
    if (!sum.high)
        return (Unrounded){sum.low, top - 64, sign};
    __u64 zeros = leading_zero_count(sum.high) & 63;
    return (Unrounded){sum.high << zeros | sum.low >> 1 >> (63 - zeros) | any_bit(sum.low << zeros),
                       top - zeros, sign};
}

/* The result of a UOP_FUSED, or else UNKNOWN_VALUE. */
INLINE Value exact_fused_result(__u8 negations, Value a, Value b, Value c, __u64 shift)
{
    a.bits ^= negations & FUSED_NEGATES_PRODUCT ? SIGN_BIT >> shift : 0;
    c.bits ^= negations & FUSED_NEGATES_ADDEND ? SIGN_BIT >> shift : 0;
    Ordered x = exact_number(a, shift), y = exact_number(b, shift), z = exact_number(c, shift);
    if (magnitude(x) >= INFINITE || magnitude(y) >= INFINITE || magnitude(z) >= INFINITE)
        return UNKNOWN_VALUE;
    Unrounded exact = !x || !y ? unpacked(z) : !z ? exact_product(x, y) : exact_fused(x, y, z);
    return nearest(exact, ((a.bits ^ b.bits) & c.bits) << shift, shift);
}
