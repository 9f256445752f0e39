/*
 * Integer vector arithmetic, on one 64-bit lane of a register at a time. Where it can, it works on
 * all the lane's elements at once (SWAR). `shift` is 64 less an element's size in bits. One unknown
 * bit in an operand's element makes that whole element of the result unknown.
 */
#pragma once

#include "collector/interpreter/uop.h"
#include "collector/interpreter/value.h"

/* The top bit of each element. */
INLINE __u64 top_bits(__u64 shift)
{
    return shift == 56   ? 0x8080808080808080
           : shift == 32 ? 0x8000000080000000
           : shift == 48 ? 0x8000800080008000
                         : 0x8000000000000000;
}

/* All ones in each element whose top bit is set in `tops`, which has no other bits. */
INLINE __u64 fill_from_top(__u64 tops, __u64 shift)
{
    return tops | (tops - (tops >> (63 - shift)));
}

/* All ones in each element that is not 0. */
INLINE __u64 nonzero_elements(__u64 bits, __u64 shift)
{
    __u64 top = top_bits(shift);
    return fill_from_top((((bits & ~top) + ~top) | bits) & top, shift);
}

INLINE __u64 packed_difference(__u64 a, __u64 b, __u64 top)
{
    return ((a | top) - (b & ~top)) ^ (~(a ^ b) & top);
}

INLINE __u64 lesser_elements(__u64 a, __u64 b, __u64 shift, __u8 kind)
{
    __u64 top = top_bits(shift);
    __u64 differing = kind & PACKED_SIGNED ? a & ~b : ~a & b;
    return fill_from_top((differing | (~(a ^ b) & packed_difference(a, b, top))) & top, shift);
}

INLINE Value packed(Operation operation, Value a, Value b, __u64 shift, __u8 kind)
{
    __u64 top = top_bits(shift), x = a.bits, y = b.bits, bits;
    if (operation == UOP_PACKED_EQUAL) {
        bits = ~nonzero_elements(x ^ y, shift);
    } else if (operation == UOP_PACKED_ADD) {
        bits = ((x & ~top) + (y & ~top)) ^ ((x ^ y) & top);
    } else if (operation == UOP_PACKED_SUBTRACT) {
        bits = packed_difference(x, y, top);
    } else {
        bits = lesser_elements(x, y, shift, kind);
        if (operation == UOP_PACKED_LEAST)
            bits = (kind & PACKED_REVERSED ? x : y) ^ ((x ^ y) & bits);
    }
    __u64 unknown = a.unknown | b.unknown;
    return (Value){bits, unknown ? nonzero_elements(unknown, shift) : 0};
}

/* The minimum of small signed numbers, without a branch for the verifier to follow both ways. */
INLINE __u64 lesser(__u64 a, __u64 b)
{
    __u64 difference = a - b, is_less = (__s64)difference >> 63;
    OPAQUE(is_less);
    return b + (difference & is_less);
}

/* `sign` is the top bit of an element if it is signed, and else 0. */
INLINE __s64 element_at(__u64 bits, __u64 first_bit, __u64 shift, __u64 sign)
{
    return ((bits >> (first_bit & 63) & ALL_BITS >> shift) ^ sign) - sign;
}

INLINE __s64 element_result(ElementOperation operation, __u64 a, __u64 b, __u64 bit, __u64 shift,
                            __u64 sign)
{
    __u64 size = 64 - shift, x = element_at(a, bit, shift, sign),
          y = element_at(b, bit, shift, sign);
    __u64 wide = operation == ELEMENT_SATURATED_SUM ? x + y : x - y;
    if (operation == ELEMENT_PRODUCT || operation == ELEMENT_HIGH_PRODUCT)
        return x * y >> (operation == ELEMENT_PRODUCT ? 0 : size & 63);
    if (operation == ELEMENT_SHIFTED_RIGHT && sign)
        return (__s64)x >> (b < 64 ? b : 63);
    if (operation >= ELEMENT_SHIFTED_LEFT)
        return b >= 64 ? 0 : operation == ELEMENT_SHIFTED_LEFT ? x << b : x >> b;
    if (operation == ELEMENT_PRODUCTS_OF_HALVES)
        return (__s64)(__s16)x * (__s16)y + (__s64)(__s16)(x >> 16) * (__s16)(y >> 16);
    if (operation == ELEMENT_NARROWED)
        wide = element_at(bit < 32 ? a : b, 2 * bit, (shift - size) & 63,
                          (__u64)1 << ((2 * size - 1) & 63));
    return lesser(-lesser(-wide, sign), (ALL_BITS >> shift) - sign);
}

INLINE Value each_element(__u8 kind, Value a, Value b, __u64 shift)
{
    __u64 sign = (__u64)(kind & PACKED_SIGNED) << ((63 - shift) & 63), bits = 0, bit = 0;
    ElementOperation operation = kind & ~PACKED_SIGNED;
#pragma GCC unroll 1
    for (int i = 0; i < 8 && bit < 64; i++, bit += 64 - shift)
        bits |= (element_result(operation, a.bits, b.bits, bit, shift, sign) & ALL_BITS >> shift)
                << (bit & 63);
    if (operation >= ELEMENT_SHIFTED_LEFT && b.unknown)
        return UNKNOWN_VALUE;
    if (operation == ELEMENT_NARROWED)
        return (Value){bits, (a.unknown ? (__u32)ALL_BITS : 0) | (b.unknown ? ALL_BITS << 32 : 0)};
    return (Value){bits, nonzero_elements(a.unknown | b.unknown, shift)};
}

/* The top bits of the elements, side by side. One multiplication moves each to its place. */
INLINE Value gathered_signs(Value a, __u64 shift)
{
    __u64 top = top_bits(shift);
    __u64 steps = shift == 56   ? 0x0002040810204081
                  : shift == 32 ? 0x80000001
                  : shift == 48 ? 0x200040008001
                                : 1;
    __u64 rest = shift == 56 ? 56 : shift == 32 ? 62 : shift == 48 ? 60 : 63;
    return value_right((Value){(a.bits & top) * steps, (a.unknown & top) * steps}, rest);
}

/* The reverse: all ones in element i if bit i is set. */
INLINE __u64 spread_bits(__u64 bits, __u64 shift)
{
    __u64 own_bit = shift == 56   ? 0x8040201008040201
                    : shift == 32 ? 0x0000000200000001
                    : shift == 48 ? 0x0008000400020001
                                  : 1;
    return nonzero_elements((bits & 0xff) * (top_bits(shift) >> (63 - shift)) & own_bit, shift);
}
