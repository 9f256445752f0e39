/* The status flags that x86's arithmetic sets, from partly unknown operands. */
#pragma once

#include "collector/interpreter/uop.h"
#include "collector/interpreter/value.h"
#include "collector/interpreter/x86/registers.h"

/* It compares nothing, because BPF would need a branch for that, often a mispredicted one. */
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
                   (a.unknown | b.unknown | carry.unknown) << shift ? FLAGS_AND_PARITY
                                                                    : FLAG_PARITY};
}

INLINE Value flags_of_subtract(Value a, Value b, Value carry, __u64 shift)
{
    __u64 x = a.bits << shift, y = b.bits << shift, difference = x - y - (carry.bits << shift);
    return (Value){
        pack_flags(difference, (~x & y) | (~(x ^ y) & difference), (x ^ y) & (x ^ difference)),
        (a.unknown | b.unknown | carry.unknown) << shift ? FLAGS_AND_PARITY : FLAG_PARITY};
}

/* The operands are wholly known, and have been shifted to the top of the word. */
INLINE Value flags_of_known_comparison(__u64 x, __u64 y)
{
    __u64 difference = x - y, unlike = x ^ y;
    return (Value){
        pack_flags(difference, difference ^ (unlike & (y ^ difference)), unlike & (x ^ difference)),
        FLAG_PARITY};
}

INLINE Value flags_of_and(Value a, Value b, __u64 shift)
{
    Value result = value_left(value_and(a, b), shift);
    __u64 unknown = FLAG_PARITY;
    if (result.unknown)
        unknown |= result.unknown >> 63 << 2 | (result.bits & ~result.unknown ? 0 : FLAG_ZERO);
    return (Value){pack_flags(result.bits, 0, 0), unknown};
}

/* Even with unknown bits, a comparison with 0 is a test, and one differing bit means unequal. */
INLINE Value flags_of_comparison(Value a, Value b, __u64 shift)
{
    if (!((b.bits | b.unknown) << shift))
        return flags_of_and(a, a, shift);
    if (((a.bits ^ b.bits) & ~(a.unknown | b.unknown)) << shift && (a.unknown | b.unknown) << shift)
        return (Value){0, FLAGS_AND_PARITY & ~FLAG_ZERO};
    return flags_of_subtract(a, b, (Value){0, 0}, shift);
}

/* Those of ucomisd. `order` is an ORDER_ bit, or 0 if it is not known. */
INLINE Value flags_of_order(__u64 order)
{
    return (Value){order & ORDER_LESS    ? FLAG_CARRY
                   : order & ORDER_EQUAL ? FLAG_ZERO
                                         : 0,
                   order ? 0 : FLAG_CARRY | FLAG_ZERO | FLAG_PARITY};
}

/* After an instruction that writes the flags in `mask`. Any such one makes parity unknown. */
INLINE Value flags_merge(Value before, Value written, __u64 mask)
{
    return value_merge(before, written, mask | FLAG_PARITY);
}
