/*
 * Arithmetic on all the elements of a 64-bit lane at once. `shift` is 64 less an element's size in
 * bits. One unknown bit makes its element of the result unknown.
 */
#pragma once

#include "collector/interpreter/arithmetic.h"

/* The top bit of each element. */
INLINE __u64 top_bits(__u64 shift)
{
    return shift == 56   ? 0x8080808080808080
           : shift == 32 ? 0x8000000080000000
           : shift == 48 ? 0x8000800080008000
                         : 0x8000000000000000;
}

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

/* Of small signed numbers. The verifier would follow both ways of a branch, for each element. */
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

/* A multiplication moves each element's top bit to a place of its own at the top. */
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

/* All ones in each element whose bit is set. */
INLINE __u64 spread_bits(__u64 bits, __u64 shift)
{
    __u64 own_bit = shift == 56   ? 0x8040201008040201
                    : shift == 32 ? 0x0000000200000001
                    : shift == 48 ? 0x0008000400020001
                                  : 1;
    return nonzero_elements((bits & 0xff) * (top_bits(shift) >> (63 - shift)) & own_bit, shift);
}

INLINE Value ternary_logic(Value a, Value b, Value c, __u8 table)
{
    __u64 bits = 0;
    for (int row = 0; row < 8; row++)
        bits |= -(__u64)(table >> row & 1) & (row & 4 ? a.bits : ~a.bits) &
                (row & 2 ? b.bits : ~b.bits) & (row & 1 ? c.bits : ~c.bits);
    return (Value){bits, a.unknown | b.unknown | c.unknown};
}

/* Each byte of `choices` picks one of the 16 in `pair`, or gives 0 if its top bit is set. */
INLINE Value shuffled_bytes(const Value pair[2], Value choices)
{
    Value result = {0, 0};
    for (int bit = 0; bit < 64; bit += 8) {
        __u64 choice = choices.bits >> bit;
        Value byte = value_cut(value_right(value_at(&pair[choice >> 3 & 1]), choice % 8 * 8), 56);
        result.bits |= byte.bits << bit;
        result.unknown |= byte.unknown << bit;
    }
    __u64 kept = ~fill_from_top(choices.bits & top_bits(56), 56);
    return (Value){result.bits & kept,
                   (result.unknown & kept) | nonzero_elements(choices.unknown, 56)};
}

INLINE __u64 equal_bytes(__u64 low, __u64 high)
{
    return gathered_signs((Value){~nonzero_elements(low, 56), 0}, 56).bits |
           gathered_signs((Value){~nonzero_elements(high, 56), 0}, 56).bits << 8;
}

/* A bit for each byte before the first 0. */
INLINE __u64 string_bytes(const Value pair[2])
{
    __u64 zeros = equal_bytes(pair[0].bits, pair[1].bits);
    return ~zeros & (zeros - 1) & 0xffff;
}

/* pcmpistri: returns the index, and sets the flags. */
INLINE Value match_strings(const Value a[2], const Value b[2], __u8 mode, Value *flags)
{
    __u64 in_a = string_bytes(a), in_b = string_bytes(b), matches = 0;
    if (mode & MATCH_EACH) {
        matches = equal_bytes(a[0].bits ^ b[0].bits, a[1].bits ^ b[1].bits) | ~(in_a | in_b);
        matches &= ~(in_a ^ in_b);
    } else {
        for (int i = 0; i < 16 && in_a >> i; i++) {
            __u64 wanted = (a[i / 8 & 1].bits >> i % 8 * 8 & 0xff) * 0x0101010101010101;
            matches |= equal_bytes(b[0].bits ^ wanted, b[1].bits ^ wanted) & in_b;
        }
    }

    if (mode & MATCH_NEGATED)
        matches ^= mode & MATCH_NEGATES_ONLY_VALID ? in_b : 0xffff;
    __u64 any = ((matches & 0xffff) + 0xffff) >> 16;
    __u64 doubt = a[0].unknown | a[1].unknown | b[0].unknown | b[1].unknown ? ALL_BITS : 0;
    *flags = (Value){any * FLAG_CARRY | (~in_b >> 15 & 1) * FLAG_ZERO |
                         (~in_a >> 15 & 1) * FLAG_SIGN | (matches & 1) * FLAG_OVERFLOW,
                     FLAG_PARITY | (doubt & ALL_FLAGS)};
    return (Value){trailing_zeros((Value){matches, 0}, 48).bits, doubt & 31};
}
