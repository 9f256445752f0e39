/* Runs the micro-ops that only x86 has, and keeps return addresses as x86 does: on the stack. */
#pragma once

#include "collector/interpreter/operands.h"
#include "collector/interpreter/packed.h"
#include "collector/interpreter/x86/uop.h"

/* The translator computes no flags that only a callee or a caller could read, so they are stale. */
INLINE void forget_flags(Machine *machine)
{
    machine->slots[SLOT_FLAGS].unknown = FLAGS_AND_PARITY;
}

INLINE bool arch_call(Machine *machine, __u64 return_address)
{
    forget_flags(machine);
    return stack_push(machine, (Value){return_address, 0});
}

INLINE bool arch_return(Machine *machine, const Uop *uop, Value *address)
{
    if (!stack_pop(machine, address))
        return false;
    machine->slots[SLOT_RSP].bits += uop->imm;
    forget_flags(machine);
    return true;
}

/* div and idiv, of 32 or 64 bits. Returns false if the CPU is known to fault, or is likely to. */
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

/* vpternlog: `table` is the truth table. */
INLINE Value ternary_logic(Value a, Value b, Value c, __u8 table)
{
    __u64 bits = 0;
    for (int row = 0; row < 8; row++)
        bits |= -(__u64)(table >> row & 1) & (row & 4 ? a.bits : ~a.bits) &
                (row & 2 ? b.bits : ~b.bits) & (row & 1 ? c.bits : ~c.bits);
    return (Value){bits, a.unknown | b.unknown | c.unknown};
}

/* pshufb: each byte of `choices` picks one of the 16 in `pair`, or 0 if its top bit is set. */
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
    __u64 unknown = a[0].unknown | a[1].unknown | b[0].unknown | b[1].unknown ? ALL_BITS : 0;
    *flags = (Value){any * FLAG_CARRY | (~in_b >> 15 & 1) * FLAG_ZERO |
                         (~in_a >> 15 & 1) * FLAG_SIGN | (matches & 1) * FLAG_OVERFLOW,
                     FLAG_PARITY | (unknown & ALL_FLAGS)};
    return (Value){trailing_zeros((Value){matches, 0}, 48).bits, unknown & 31};
}

INLINE int arch_run_operation(Machine *machine, const Uop *uop, Value a, Value b, __u64 shift)
{
    Value *slots = machine->slots;
    switch (uop->operation) {
    case UOP_DIVIDE:
        machine->trace.divisions++;
        if (!divide(&slots[SLOT_RAX], &slots[SLOT_RDX], a, shift, uop->aux))
            return machine_stop(machine, COUNTER_ENDED_FAULT);
        break;
    case UOP_LOW_BITS:
        b = (Value){(__u8)b.bits < 64 ? ~(ALL_BITS << (b.bits & 63)) : ALL_BITS,
                    (__u8)b.unknown ? ALL_BITS : 0};
        slots[uop->dst] = value_cut(value_and(a, b), shift);
        break;
    case UOP_TERNARY:
        slots[uop->dst] = ternary_logic(a, b, slot_value(machine, (__u8)uop->condition), uop->aux);
        break;
    case UOP_SHUFFLE_BYTES:
        slots[uop->dst] = shuffled_bytes(&slots[uop->a], b);
        break;
    case UOP_CLEAR_UPPER:
        for (int slot = SLOT_VECTOR + 2; slot < SLOT_WIDE_VECTOR; slot += NARROW_LANES)
            slots[slot] = slots[slot + 1] = (Value){0, 0};
        break;
    case UOP_MATCH_STRINGS:
        slots[SLOT_RCX] =
            match_strings(&slots[uop->a], &slots[uop->b], uop->aux, &slots[SLOT_FLAGS]);
        return COST_OF_FLOAT;
    default:
        return machine_stop(machine, COUNTER_ENDED_INSTRUCTION);
    }
    return COST_OF_RARE_OPERATION;
}
