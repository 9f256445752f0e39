/*
 * IEEE 754 arithmetic in integers, since BPF has no floating point. A result is either right to the
 * last bit or wholly unknown.
 *
 * Each operation first computes its true result with bits to spare, of which the lowest is sticky:
 * it is set if anything was lost below it. round_float() then rounds once, as the CPU does. If the
 * thread's rounding mode is not known, the result is known only where there was nothing to round,
 * because then every mode agrees. Counters and indices that are kept as doubles are of that kind.
 *
 * NaNs, subnormal numbers (which a mode may flush to zero) and arithmetic on infinities give
 * unknown results. In this file a `shift` is 0 for a double and 32 for a single.
 */
#pragma once

#include "collector/interpreter/uop.h"
#include "collector/interpreter/value.h"

/* A double's magnitude as an integer, negated if it is negative. It sorts as doubles do. */
typedef __s64 Ordered;

/* What is known of the rounding mode, as the mask of the bits that rounding makes unknown. */
typedef __u64 Rounding;

#define ROUNDING_NEAREST ((Rounding)0)
#define ROUNDING_UNKNOWN ALL_BITS
#define SIGN_BIT ((__u64)1 << 63)
#define MANTISSA_ONE ((__u64)1 << 52)
#define INFINITE ((Ordered)0x7ff << 52)
#define NO_NUMBER ((Ordered)(SIGN_BIT - 1))

enum {
    EXPONENT_BIAS = 1023,
    SPARE_BITS = 11,       /* below a double's mantissa in a whole word */
    SINGLE_SHORTFALL = 29, /* of a single's mantissa */
    SINGLE_EXPONENT_OFFSET = 1023 - 127,
    SINGLE_INFINITE = 0x7f800000,
};

INLINE __u64 magnitude(Ordered x)
{
    return (__u64)(x ^ x >> 63) - (x >> 63);
}

INLINE Ordered with_sign(__u64 size, Ordered sign)
{
    return (size ^ sign >> 63) - (sign >> 63);
}

/* A single's magnitude as a double's. A subnormal one stays subnormal. */
INLINE __u64 widened(__u64 single)
{
    if (single >= SINGLE_INFINITE)
        return single == SINGLE_INFINITE ? INFINITE : NO_NUMBER;
    return single >> 23 ? (single << SINGLE_SHORTFALL) + ((__u64)SINGLE_EXPONENT_OFFSET << 52)
                        : single;
}

/* NO_NUMBER if it has unknown bits, or is a NaN or subnormal. */
INLINE Ordered exact_number(Value value, __u64 shift)
{
    __u64 top = value.bits << shift, size = (top & ~SIGN_BIT) >> shift;
    if (shift)
        size = widened(size);
    if (value.unknown << shift || size > (__u64)INFINITE || size - 1 < MANTISSA_ONE - 1)
        return NO_NUMBER;
    return with_sign(size, top);
}

/* A number on its way to being rounded: mantissa times 2 to the (exponent - bias - 63). */
typedef struct {
    __u64 mantissa; /* its lowest bit is set if anything was lost below it */
    __s64 exponent;
    Ordered sign; /* only its top bit counts */
} Unrounded;

INLINE Unrounded unpacked(Ordered x)
{
    __u64 size = magnitude(x);
    return (Unrounded){size ? size << SPARE_BITS | SIGN_BIT : 0, size >> 52, x};
}

/* 1 if any bit is set, without a branch. */
INLINE __u64 any_bit(__u64 bits)
{
    bits |= -bits;
    OPAQUE(bits);
    return bits >> 63;
}

INLINE __u64 leading_zero_count(__u64 bits)
{
    /* Most results have at most two. */
    if (bits >> 61)
        return 0x58 >> (bits >> 61) * 2 & 3;
    return 64 - count_ones(smear_down(bits));
}

/* To the nearest, with ties to even. The top bit of `zero` is the sign that a result of 0 takes. */
INLINE Value round_float(Unrounded x, Value zero, __u64 shift, Rounding rounding)
{
    if (!x.mantissa)
        return (Value){(zero.bits & SIGN_BIT) >> shift, (zero.unknown & SIGN_BIT) >> shift};
    __u64 zeros = leading_zero_count(x.mantissa);
    __u64 mantissa = x.mantissa << (zeros & 63);
    __u64 exponent = x.exponent - zeros - (shift ? SINGLE_EXPONENT_OFFSET : 0);
    if (exponent - 1 >= (shift ? 0xfd : 0x7fd))
        return UNKNOWN_VALUE;
    __u64 spare = SPARE_BITS + (shift ? SINGLE_SHORTFALL : 0), kept = mantissa >> spare;
    __u64 rest = mantissa & ~(ALL_BITS << spare);
    kept += (rest + ((__u64)1 << (spare - 1)) - 1 + kept % 2) >> spare;
    return (Value){(((exponent - 1) << (63 - spare)) + kept) | (x.sign & SIGN_BIT) >> shift,
                   -any_bit(rest) & rounding};
}

/* Terms that cancel give +0, except that rounding down gives -0. Two zeros of one sign keep it. */
INLINE Value sign_of_zero_sum(__u64 sign_a, __u64 sign_b, Rounding rounding)
{
    return (Value){sign_a & sign_b, (sign_a ^ sign_b) & rounding};
}

INLINE Unrounded exact_sum(Ordered a, Ordered b)
{
    bool swaps = magnitude(a) < magnitude(b);
    Unrounded large = unpacked(swaps ? b : a), small = unpacked(swaps ? a : b);
    __u64 gap = large.exponent - small.exponent + 1;
    gap = gap < 63 ? gap : 63;
    __u64 aligned = small.mantissa >> gap | any_bit(small.mantissa << (-gap & 63));
    return (Unrounded){large.mantissa / 2 + with_sign(aligned, a ^ b), large.exponent + 1,
                       large.sign};
}

INLINE Unrounded exact_product(Ordered a, Ordered b)
{
    Unrounded x = unpacked(a), y = unpacked(b);
    __u64 high = multiply_high((Value){x.mantissa, 0}, (Value){y.mantissa, 0}, 0, false).bits;
    return (Unrounded){high | any_bit(x.mantissa * y.mantissa),
                       x.exponent + y.exponent - EXPONENT_BIAS + 1, a ^ b};
}

/* `b` is not 0. */
INLINE Unrounded exact_quotient(Ordered a, Ordered b)
{
    enum {
        STEPS = 6,
        STEP_BITS = 10
    };
    Unrounded x = unpacked(a), y = unpacked(b);
    __u64 rest = x.mantissa >> SPARE_BITS, divisor = y.mantissa >> SPARE_BITS | MANTISSA_ONE;
    __u64 quotient = 0;
    for (int step = 0; step < STEPS; step++) {
        rest <<= STEP_BITS;
        quotient = (quotient << STEP_BITS) + rest / divisor;
        rest %= divisor;
    }
    return (Unrounded){quotient | any_bit(rest),
                       x.exponent - y.exponent + EXPONENT_BIAS + 63 - STEPS * STEP_BITS, a ^ b};
}

/* `a` is not negative. */
INLINE Unrounded exact_root(Ordered a)
{
    enum {
        ROOT_BITS = 56
    };
    Unrounded x = unpacked(a);
    __s64 power = x.exponent - EXPONENT_BIAS;
    __u64 digits = x.mantissa >> (~power & 1), rest = 0, root = 0;
#pragma GCC unroll 1
    for (int bit = 0; bit < ROOT_BITS; bit++) {
        rest = rest << 2 | digits >> 62;
        digits <<= 2;
        __u64 trial = root << 2 | 1, fits = (__s64)(trial - rest - 1) >> 63;
        OPAQUE(fits);
        rest -= trial & fits;
        root = (root << 1) - fits;
    }
    return (Unrounded){root | any_bit(rest), (power >> 1) + EXPONENT_BIAS + 64 - ROOT_BITS, 0};
}

/* To a whole number: towards 0, or away from it. */
INLINE Ordered whole(Ordered x, bool away)
{
    __u64 size = magnitude(x), one = (__u64)EXPONENT_BIAS << 52;
    if (size < one)
        return size && away ? with_sign(one, x) : 0;
    __u64 power = (size >> 52) - EXPONENT_BIAS;
    __u64 fraction = power < 52 ? (MANTISSA_ONE - 1) >> power : 0;
    return with_sign((away ? size + fraction : size) & ~fraction, x);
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

/* Of a whole number. It is unknown if it does not fit. */
INLINE Value whole_to_integer(Ordered x, __u64 shift)
{
    Unrounded parts = unpacked(x);
    __u64 power = parts.exponent - EXPONENT_BIAS;
    if (x && power >= 63 - shift)
        return UNKNOWN_VALUE;
    return (Value){with_sign(parts.mantissa >> (~power & 63), x), 0};
}

INLINE __u64 order_of(Ordered x, Ordered y)
{
    return x < y ? ORDER_LESS : x == y ? ORDER_EQUAL : ORDER_GREATER;
}

/* An ORDER_ bit, or 0 if the order is not known. The sign of a zero may be unknown. */
INLINE __u64 float_order(Value a, Value b, __u64 shift)
{
    a.unknown &= a.bits << shift << 1 ? ALL_BITS : ~(SIGN_BIT >> shift);
    b.unknown &= b.bits << shift << 1 ? ALL_BITS : ~(SIGN_BIT >> shift);
    Ordered x = exact_number(a, shift), y = exact_number(b, shift);
    return x == NO_NUMBER || y == NO_NUMBER ? 0 : order_of(x, y);
}

/* Of finite numbers. The top bits of `sign_x` and `sign_y` are their signs, which a 0 has too. */
INLINE Value float_arithmetic(FloatOperation operation, Ordered x, Ordered y, __u64 sign_x,
                              __u64 sign_y, __u64 shift, Rounding rounding)
{
    Unrounded exact;
    Value zero = {sign_y, 0};
    if (operation == FLOAT_ADD || operation == FLOAT_SUBTRACT) {
        Ordered flip = -(Ordered)(operation == FLOAT_SUBTRACT);
        exact = exact_sum(x, (y ^ flip) - flip);
        zero = sign_of_zero_sum(sign_x, sign_y ^ flip, rounding);
    } else if (operation == FLOAT_MULTIPLY || (operation == FLOAT_DIVIDE && y)) {
        exact = operation == FLOAT_MULTIPLY ? exact_product(x, y) : exact_quotient(x, y);
        zero.bits ^= sign_x;
    } else if (operation == FLOAT_DIVIDE || (operation == FLOAT_ROOT && y < 0)) {
        return UNKNOWN_VALUE;
    } else if (operation == FLOAT_ROOT) {
        exact = exact_root(y);
    } else if (operation == FLOAT_CONVERT) {
        exact = unpacked(y);
    } else {
        bool is_by_mode = operation == FLOAT_ROUND || operation == FLOAT_TO_NEAREST_INTEGER;
        bool is_away = operation == FLOAT_FLOOR ? y < 0 : operation == FLOAT_CEILING && y > 0;
        Ordered result = is_by_mode ? nearest_whole(y) : whole(y, is_away);
        if (is_by_mode && rounding && result != y)
            return UNKNOWN_VALUE;
        if (operation == FLOAT_TO_INTEGER || operation == FLOAT_TO_NEAREST_INTEGER)
            return whole_to_integer(result, shift);
        exact = unpacked(result);
    }
    return round_float(exact, zero, shift, rounding);
}

/* One element of a UOP_FLOAT. The shifts give the sizes of the result and of the operands. */
INLINE Value float_result(const Uop *uop, Value a, Value b, __u64 shift, __u64 from_shift,
                          Rounding rounding)
{
    FloatOperation operation = uop->aux % FLOAT_PACKED;
    if (operation == FLOAT_FROM_INTEGER) {
        b = value_extend(b, from_shift);
        Unrounded exact = {magnitude(b.bits), EXPONENT_BIAS + 63, b.bits};
        return b.unknown ? UNKNOWN_VALUE : round_float(exact, (Value){0, 0}, shift, rounding);
    }
    Ordered x = exact_number(a, from_shift), y = exact_number(b, from_shift);
    if (x == NO_NUMBER || y == NO_NUMBER)
        return UNKNOWN_VALUE;
    if (operation == FLOAT_COMPARE)
        return (Value){uop->target & order_of(x, y) ? ALL_BITS : 0, 0};
    if (operation == FLOAT_MINIMUM || operation == FLOAT_MAXIMUM)
        return (operation == FLOAT_MINIMUM ? x < y : x > y) ? a : b;
    if (magnitude(x) == INFINITE || magnitude(y) == INFINITE)
        return UNKNOWN_VALUE;
    return float_arithmetic(operation, x, y, a.bits << from_shift, b.bits << from_shift, shift,
                            rounding);
}

/* A number of 128 bits. */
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

/* The result of a UOP_FUSED. */
INLINE Value fused_result(__u8 negations, Value a, Value b, Value c, __u64 shift, Rounding rounding)
{
    a.bits ^= negations & FUSED_NEGATES_PRODUCT ? SIGN_BIT >> shift : 0;
    c.bits ^= negations & FUSED_NEGATES_ADDEND ? SIGN_BIT >> shift : 0;
    Ordered x = exact_number(a, shift), y = exact_number(b, shift), z = exact_number(c, shift);
    if (magnitude(x) >= INFINITE || magnitude(y) >= INFINITE || magnitude(z) >= INFINITE)
        return UNKNOWN_VALUE;
    Unrounded exact = !x || !y ? unpacked(z) : !z ? exact_product(x, y) : exact_fused(x, y, z);
    Value zero = sign_of_zero_sum((a.bits ^ b.bits) << shift, c.bits << shift, rounding);
    return round_float(exact, zero, shift, rounding);
}
