/*
 * Known-bits arithmetic: numbers of which some bits may be unknown.
 *
 * A Value stands for every number that agrees with `bits` wherever `unknown` is clear. Each
 * function here marks a bit of its result as known only if that bit is the same for all the numbers
 * that its operands stand for. It is always allowed to call more bits unknown than it must.
 *
 * Sizes are given as a `shift`, which is 64 less the size in bits. An operand's bits above its size
 * are ignored.
 */
#pragma once

#include "collector/interpreter/bpf_compat.h"

typedef struct {
    __u64 bits, unknown;
} Value;

#define ALL_BITS (~(__u64)0)
#define UNKNOWN_VALUE ((Value){0, ALL_BITS})

/* Field by field, because in BPF Clang 14 copies a whole structure byte by byte. */
INLINE Value value_at(const Value *place)
{
    return (Value){place->bits, place->unknown};
}

/* For sums and products: a carry can spread an unknown bit to every higher one. */
INLINE Value value_with_carries(__u64 bits, __u64 unknown)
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

INLINE __u64 count_ones(__u64 bits)
{
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

/* Unknown bits above the lowest known 1 do not matter. */
INLINE Value trailing_zeros(Value a, __u64 shift)
{
    __u64 scanned = a.bits ^ (a.bits - 1);
    return (Value){count_ones(~a.bits & scanned & ALL_BITS >> shift),
                   (a.unknown & scanned) << shift ? ALL_BITS : 0};
}

/* Sets every bit below the highest that is set. */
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
