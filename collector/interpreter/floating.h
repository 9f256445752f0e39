/*
 * Scalar floating point, in integers. The rounding mode may be unknown, so a result is a range
 * that holds under every mode, kept as the bits that its two ends share. Subnormal numbers, which a
 * mode may flush, give unknown results, as do infinities and NaNs outside comparisons.
 */
#pragma once

#include "collector/interpreter/arithmetic.h"

/* Inside, a number is the bits of a double's magnitude, negated if it is negative. */
typedef __s64 Ordered;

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

typedef struct {
    Ordered low, high;
} Range;

INLINE __u64 magnitude(Ordered x)
{
    return (__u64)(x ^ x >> 63) - (x >> 63);
}

INLINE Ordered with_sign(__u64 size, Ordered sign)
{
    return (size ^ sign >> 63) - (sign >> 63);
}

INLINE __u64 widened(__u64 single)
{
    if (single >= SINGLE_INFINITE)
        return single == SINGLE_INFINITE ? INFINITE : NO_NUMBER;
    return single >> 23 ? (single << SINGLE_SHORTFALL) + ((__u64)SINGLE_EXPONENT_OFFSET << 52)
                        : single;
}

/* Fails if it may be a NaN or subnormal. `shift` is 32 for a single. */
INLINE bool range_of(Value value, __u64 shift, Range *range)
{
    Value top = value_left(value, shift);
    __u64 least = (top.bits & ~top.unknown & ~SIGN_BIT) >> shift;
    __u64 most = ((top.bits | top.unknown) & ~SIGN_BIT) >> shift;
    if (shift) {
        least = widened(least);
        most = widened(most);
    }
    if (most > (__u64)INFINITE || (most && least < MANTISSA_ONE))
        return false;
    if (top.unknown & SIGN_BIT)
        *range = (Range){-most, most};
    else
        *range = top.bits & SIGN_BIT ? (Range){-most, -least} : (Range){least, most};
    return true;
}

/* Out of line, so that the verifier goes on with one case and not a dozen for each operand. */
OUT_OF_LINE int float_range(__u64 bits, __u64 unknown, __u64 shift, Range *range)
{
    return range && range_of((Value){bits, unknown}, shift & 32, range);
}

/* Fails if it is out of a single's range. */
INLINE bool narrowed(__u64 *size, bool rounds_away)
{
    if (!*size)
        return true;
    __u64 rounding = rounds_away ? (1 << SINGLE_SHORTFALL) - 1 : 0;
    *size = (*size + rounding - ((__u64)SINGLE_EXPONENT_OFFSET << 52)) >> SINGLE_SHORTFALL;
    return *size >= 1 << 23 && *size < SINGLE_INFINITE;
}

/* The sign of a zero depends on more than we keep. */
INLINE Value value_of(Range range, __u64 shift)
{
    if (!range.low && !range.high)
        return (Value){0, SIGN_BIT >> shift};
    if (range.low == NO_NUMBER || range.high == NO_NUMBER || (range.low <= 0 && range.high >= 0))
        return UNKNOWN_VALUE;
    bool is_negative = range.low < 0;
    __u64 least = magnitude(is_negative ? range.high : range.low);
    __u64 most = magnitude(is_negative ? range.low : range.high);
    if (shift && !(narrowed(&least, false) && narrowed(&most, true)))
        return UNKNOWN_VALUE;
    return (Value){least | (range.low & SIGN_BIT) >> shift, smear_down(least ^ most)};
}

/* A number on its way to being rounded: mantissa times 2 to the (exponent - bias - 63). */
typedef struct {
    __u64 mantissa; /* its lowest bit is set if anything was lost below it */
    __s64 exponent;
    Ordered sign;
} Unrounded;

INLINE Unrounded unpacked(Ordered x)
{
    __u64 size = magnitude(x);
    return (Unrounded){size ? size << SPARE_BITS | SIGN_BIT : 0, size >> 52, x};
}

INLINE Ordered rounded(Unrounded x, bool upwards)
{
    if (!x.mantissa)
        return 0;
    __u64 zeros = 64 - count_ones(smear_down(x.mantissa));
    __u64 mantissa = x.mantissa << (zeros & 63);
    __u64 exponent = x.exponent - zeros;
    if (exponent - 1 >= 0x7fd)
        return NO_NUMBER;
    __u64 size = (exponent << 52) + (mantissa >> SPARE_BITS) - MANTISSA_ONE;
    bool grows = mantissa % (1 << SPARE_BITS) && upwards == (x.sign >= 0);
    return with_sign(size + grows, x.sign);
}

INLINE __u64 any_bit(__u64 bits)
{
    bits |= -bits;
    OPAQUE(bits);
    return bits >> 63;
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

INLINE Ordered whole_by(FloatOperation operation, Ordered x)
{
    return whole(x, operation == FLOAT_FLOOR ? x < 0 : operation == FLOAT_CEILING && x > 0);
}

/* One end of the result, from the ends of the operands that lead to it. */
INLINE Ordered bound(FloatOperation operation, Range a, Range b, bool upper)
{
    Ordered x = upper ? a.high : a.low, y = upper ? b.high : b.low;
    Unrounded exact;
    switch (operation) {
    case FLOAT_SUBTRACT:
        y = upper ? -b.low : -b.high;
        __attribute__((fallthrough));
    case FLOAT_ADD:
        exact = exact_sum(x, y);
        break;
    case FLOAT_MULTIPLY:
    case FLOAT_DIVIDE:
        x = upper == (b.low >= 0) ? a.high : a.low;
        y = (upper == (a.low >= 0)) == (operation == FLOAT_MULTIPLY) ? b.high : b.low;
        if ((a.low ^ a.high) < 0 || (b.low ^ b.high) < 0 || (operation == FLOAT_DIVIDE && !y))
            return NO_NUMBER;
        exact = operation == FLOAT_MULTIPLY ? exact_product(x, y) : exact_quotient(x, y);
        break;
    case FLOAT_ROOT:
        if (b.low < 0)
            return NO_NUMBER;
        exact = exact_root(y);
        break;
    case FLOAT_FROM_INTEGER:
        exact = (Unrounded){magnitude(y), EXPONENT_BIAS + 63, y};
        break;
    case FLOAT_FLOOR:
    case FLOAT_CEILING:
    case FLOAT_TRUNCATE:
        return whole_by(operation, y);
    case FLOAT_MINIMUM:
        return x < y ? x : y;
    case FLOAT_MAXIMUM:
        return x > y ? x : y;
    default:
        return y;
    }
    return rounded(exact, upper);
}

/* Out of line, or the verifier would follow each way to one end with each way to the other. */
OUT_OF_LINE Ordered float_bound(__u32 operation, const Range *a, const Range *b, int upper)
{
    if (!a || !b)
        return NO_NUMBER;
    return bound(operation, (Range){a->low, a->high}, (Range){b->low, b->high}, upper);
}

INLINE Value truncated_integer(Range range, __u64 shift)
{
    Ordered low = whole(range.low, false);
    Unrounded x = unpacked(low);
    __u64 power = x.exponent - EXPONENT_BIAS;
    if (low != whole(range.high, false) || (low && power >= 63 - shift))
        return UNKNOWN_VALUE;
    return (Value){with_sign(x.mantissa >> (~power & 63), low), 0};
}

/* The flags of ucomisd. An order that is partly known gives some of them. */
INLINE Value flags_of_floats(Value a, Value b, __u64 shift)
{
    Range x, y;
    if (!range_of(a, shift, &x) || !range_of(b, shift, &y))
        return (Value){0, FLAG_CARRY | FLAG_ZERO | FLAG_PARITY};
    if (x.high < y.low)
        return (Value){FLAG_CARRY, 0};
    if (x.low > y.high)
        return (Value){0, 0};
    bool is_equal = x.low == y.high && x.high == y.low;
    return (Value){FLAG_ZERO, is_equal ? 0 : x.low == y.high ? FLAG_ZERO : FLAG_ZERO | FLAG_CARRY};
}

/* The shifts give the sizes of the result and of the operands. One that takes one operand takes b.
 */
INLINE Value float_result(FloatOperation operation, Value a, Value b, __u64 shift, __u64 from_shift)
{
    Range x = {0, 0}, y = {0, 0};
    if (operation == FLOAT_COMPARE || operation > FLOAT_TO_INTEGER)
        return UNKNOWN_VALUE;
    if (operation == FLOAT_FROM_INTEGER) {
        b = value_extend(b, from_shift);
        if (b.unknown || !b.bits)
            return b.unknown ? UNKNOWN_VALUE : b;
        y = (Range){b.bits, b.bits};
    } else if (!float_range(a.bits, a.unknown, from_shift, &x) ||
               !float_range(b.bits, b.unknown, from_shift, &y) || x.high == INFINITE ||
               x.low == -INFINITE || y.high == INFINITE || y.low == -INFINITE) {
        return UNKNOWN_VALUE;
    }
    if (operation == FLOAT_TO_INTEGER)
        return truncated_integer(y, shift);
    Ordered low = float_bound(operation, &x, &y, false);
    return value_of((Range){low, float_bound(operation, &x, &y, true)}, shift);
}
