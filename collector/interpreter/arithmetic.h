/*
 * Arithmetic on partly unknown values. A result bit is known only if it is the same whatever the
 * unknown bits are. `shift` is 64 less the operands' size in bits; their higher bits are ignored.
 */
#pragma once

#include "collector/interpreter/machine.h"

#define UNKNOWN_VALUE ((Value){0, ALL_BITS})

/* A carry can take doubt to any higher bit. */
INLINE Value carried(__u64 bits, __u64 unknown)
{
    return (Value){bits, unknown | -unknown};
}

INLINE Value value_and(Value a, Value b)
{
    return (Value){a.bits & b.bits,
                   (a.unknown | b.unknown) & (a.bits | a.unknown) & (b.bits | b.unknown)};
}

INLINE Value value_or(Value a, Value b)
{
    return (Value){a.bits | b.bits,
                   (a.unknown | b.unknown) & (~a.bits | a.unknown) & (~b.bits | b.unknown)};
}

INLINE Value value_left(Value a, __u64 count)
{
    return (Value){a.bits << count, a.unknown << count};
}

INLINE Value value_right(Value a, __u64 count)
{
    return (Value){a.bits >> count, a.unknown >> count};
}

INLINE Value value_signed_right(Value a, __u64 count)
{
    return (Value){(__s64)a.bits >> count, (__s64)a.unknown >> count};
}

INLINE Value value_cut(Value a, __u64 shift)
{
    return (Value){a.bits & ALL_BITS >> shift, a.unknown & ALL_BITS >> shift};
}

INLINE Value value_extend(Value a, __u64 shift)
{
    return value_signed_right(value_left(a, shift), shift);
}

INLINE Value value_merge(Value a, Value b, __u64 mask)
{
    return (Value){a.bits ^ ((a.bits ^ b.bits) & mask),
                   a.unknown ^ ((a.unknown ^ b.unknown) & mask)};
}

INLINE Value value_rotate_left(Value a, __u64 count, __u64 shift)
{
    __u64 last_bit = 63 - shift;
    a = value_cut(a, shift);
    Value high = value_left(a, count & last_bit), low = value_right(a, -count & last_bit);
    return (Value){high.bits | low.bits, high.unknown | low.unknown};
}

/* BPF cannot turn a comparison into a number without a branch, which would often be mispredicted.
 */
INLINE __u64 pack_flags(__u64 result, __u64 carry_on_top, __u64 overflow_on_top)
{
    __u64 zero_on_top = ~result & (result - 1);
    OPAQUE(zero_on_top);
    return carry_on_top >> 63 | zero_on_top >> 63 << 1 | result >> 63 << 2 |
           overflow_on_top >> 63 << 3;
}

INLINE Value flags_of_add(Value a, Value b, Value carry, __u64 shift)
{
    __u64 x = a.bits << shift, y = b.bits << shift, sum = x + y + (carry.bits << shift);
    return (Value){pack_flags(sum, (x & y) | ((x | y) & ~sum), (x ^ sum) & (y ^ sum)),
                   (a.unknown | b.unknown | carry.unknown) << shift ? ALL_FLAGS | FLAG_PARITY
                                                                    : FLAG_PARITY};
}

INLINE Value flags_of_subtract(Value a, Value b, Value carry, __u64 shift)
{
    __u64 x = a.bits << shift, y = b.bits << shift, difference = x - y - (carry.bits << shift);
    return (Value){
        pack_flags(difference, (~x & y) | (~(x ^ y) & difference), (x ^ y) & (x ^ difference)),
        (a.unknown | b.unknown | carry.unknown) << shift ? ALL_FLAGS | FLAG_PARITY : FLAG_PARITY};
}

/* Of operands that are wholly known, and have been shifted to the top. */
INLINE __u64 flags_of_comparison(__u64 x, __u64 y)
{
    __u64 difference = x - y, unlike = x ^ y;
    return pack_flags(difference, difference ^ (unlike & (y ^ difference)),
                      unlike & (x ^ difference));
}

INLINE Value flags_of_and(Value a, Value b, __u64 shift)
{
    Value result = value_left(value_and(a, b), shift);
    __u64 unknown = FLAG_PARITY;
    if (result.unknown)
        unknown |= result.unknown >> 63 << 2 | (result.bits & ~result.unknown ? 0 : FLAG_ZERO);
    return (Value){pack_flags(result.bits, 0, 0), unknown};
}

/* Known bits that differ settle equality, and a comparison with 0 is a test. */
INLINE Value flags_of_doubtful_comparison(Value a, Value b, __u64 shift)
{
    if (!((b.bits | b.unknown) << shift))
        return flags_of_and(a, a, shift);
    if (((a.bits ^ b.bits) & ~(a.unknown | b.unknown)) << shift && (a.unknown | b.unknown) << shift)
        return (Value){0, (ALL_FLAGS | FLAG_PARITY) & ~FLAG_ZERO};
    return flags_of_subtract(a, b, (Value){0, 0}, shift);
}

INLINE __u64 count_ones(__u64 bits)
{
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

/* Doubt beyond the first bit that is set does not matter. */
INLINE Value trailing_zeros(Value a, __u64 shift)
{
    __u64 scanned = a.bits ^ (a.bits - 1);
    return (Value){count_ones(~a.bits & scanned & ALL_BITS >> shift),
                   (a.unknown & scanned) << shift ? ALL_BITS : 0};
}

INLINE __u64 smear_down(__u64 bits)
{
    for (int step = 1; step < 64; step *= 2)
        bits |= bits >> step;
    return bits;
}

INLINE Value leading_zeros(Value a, __u64 shift)
{
    a = value_cut(a, shift);
    __u64 from_top = smear_down(a.bits);
    return (Value){64 - shift - count_ones(from_top), a.unknown & ~(from_top >> 1) ? ALL_BITS : 0};
}

INLINE Value multiply_high(Value a, Value b, __u64 shift, bool is_signed)
{
    if ((a.unknown | b.unknown) << shift)
        return UNKNOWN_VALUE;
    __u64 x = (is_signed ? value_extend(a, shift) : value_cut(a, shift)).bits;
    __u64 y = (is_signed ? value_extend(b, shift) : value_cut(b, shift)).bits;
    if (shift)
        return (Value){x * y >> (64 - shift), 0};
    __u64 x_low = (__u32)x, y_low = (__u32)y, x_high = x >> 32, y_high = y >> 32;
    __u64 middle = x_high * y_low + (x_low * y_low >> 32);
    OPAQUE(middle); /* or Clang 22 makes it a 128-bit product, which BPF lacks */
    __u64 other_middle = x_low * y_high + (__u32)middle;
    __u64 high = x_high * y_high + (middle >> 32) + (other_middle >> 32);
    if (is_signed)
        high -= ((__s64)x >> 63 & y) + ((__s64)y >> 63 & x);
    return (Value){high, 0};
}

/* Of 32 or 64 bits. Returns false if the CPU would fault, or might. */
INLINE bool divide(Value *low, Value *high, Value by, __u64 shift, bool is_signed)
{
    __u64 mask = ALL_BITS >> shift;
    if (!((by.bits | by.unknown) & mask))
        return false;
    if ((low->unknown | high->unknown | by.unknown) & mask) {
        *low = *high = (Value){0, mask};
        return true;
    }
    __u64 dividend = shift ? high->bits << 32 | (__u32)low->bits : low->bits;
    __u64 divisor = (is_signed ? value_extend(by, shift) : value_cut(by, shift)).bits;
    __u64 dividend_sign = is_signed ? (__s64)dividend >> 63 : 0;
    __u64 divisor_sign = is_signed ? (__s64)divisor >> 63 : 0;
    if (!shift && high->bits != dividend_sign) {
        bool fits = !is_signed && high->bits < divisor;
        *low = *high = UNKNOWN_VALUE;
        return fits;
    }
    /* Older BPF divides only unsigned numbers. */
    dividend = (dividend ^ dividend_sign) - dividend_sign;
    divisor = (divisor ^ divisor_sign) - divisor_sign;
    __u64 quotient = dividend / divisor, remainder = dividend % divisor;
    __u64 sign = dividend_sign ^ divisor_sign;
    if (quotient > (is_signed ? (mask >> 1) - sign : mask))
        return false;
    *low = (Value){((quotient ^ sign) - sign) & mask, 0};
    *high = (Value){((remainder ^ dividend_sign) - dividend_sign) & mask, 0};
    return true;
}
