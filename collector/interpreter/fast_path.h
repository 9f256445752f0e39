/*
 * The interpreter's inner loop. It runs the micro-ops that go on to the next one and need no call,
 * and leaves any other to the slow path in interpreter.h. Its speed depends on the number of BPF
 * instructions on the common paths, and on the number of jumps that they take.
 */
#pragma once

#include "collector/interpreter/arch.h"
#include "collector/interpreter/operands.h"

#define A operand_a(machine, uop)
#define B operand_b(machine, uop)

INLINE Value shifted(const Machine *machine, const Uop *uop, Operation operation)
{
    Value a = A, b = B;
    __u64 count = b.bits & uop->aux & 63, shift = size_shift(uop);
    if (b.unknown & uop->aux)
        return UNKNOWN_VALUE;
    return operation == UOP_SHIFT_LEFT     ? value_left(a, count)
           : operation == UOP_SHIFT_RIGHT  ? value_right(value_cut(a, shift), count)
           : operation == UOP_SHIFT_SIGNED ? value_signed_right(value_extend(a, shift), count)
                                           : value_rotate_left(a, count, shift);
}

/* If the condition is unknown, the bits in which the two choices agree are still known. */
INLINE Value selected(const Machine *machine, const Uop *uop)
{
    Value a = A, b = B, flags = slot_value(machine, SLOT_FLAGS);
    if (flags.unknown & uop->aux)
        return (Value){a.bits, a.unknown | b.unknown | (a.bits ^ b.bits)};
    __u64 mask = -(__u64)condition_holds(uop, flags);
    OPAQUE(mask);
    return value_merge(a, b, mask);
}

INLINE bool set_slot(Machine *machine, const Uop *uop, Value result)
{
    machine->slots[uop->dst] = result;
    return true;
}

INLINE bool set_result(Machine *machine, const Uop *uop, Value result)
{
    return set_slot(machine, uop, value_cut(result, size_shift(uop)));
}

INLINE bool set_flags(Machine *machine, const Uop *uop, Value flags)
{
    flags.unknown |= uop->aux;
    machine->slots[SLOT_FLAGS] = flags_merge(slot_value(machine, SLOT_FLAGS), flags, uop->dst);
    return true;
}

INLINE bool load_fast(Machine *machine, const Uop *uop, Value address, __u64 shift)
{
    const RecentLine *recent = recent_line(machine, address.bits);
    if (address.unknown | tag_difference(recent, address.bits, shift))
        return false;
    __u64 word = *word_at(&machine->bytes[byte_index(recent, address.bits)]);
    return set_slot(machine, uop, (Value){word & ALL_BITS >> shift, 0});
}

INLINE bool store_fast(Machine *machine, Value address, __u64 shift, Value value)
{
    const RecentLine *recent = recent_line(machine, address.bits);
    if (address.unknown | value.unknown | recent->is_read_only |
        tag_difference(recent, address.bits, shift))
        return false;
    merge_word(&machine->bytes[byte_index(recent, address.bits)], value.bits, ALL_BITS >> shift);
    return true;
}

INLINE __u64 fast_dispatch_order(__u64 operation)
{
    TRY_FIRST(operation, ADDRESS);
    TRY_FIRST(operation, LOAD);
    TRY_FIRST(operation, COMPARE);
    TRY_FIRST(operation, STORE);
    TRY_FIRST(operation, BRANCH);
    TRY_FIRST(operation, PUSH);
    TRY_FIRST(operation, POP);
    if (operation <= LAST_SLOW_OPERATION)
        return UOP_END;
    TRY_FIRST(operation, MERGE);
    TRY_FIRST(operation, EXTEND);
    TRY_FIRST(operation, AND);
    TRY_FIRST(operation, FLAGS_AND);
    TRY_FIRST(operation, FLAGS_SUBTRACT);
    TRY_FIRST(operation, SHIFT_RIGHT);
    TRY_FIRST(operation, SELECT);
    TRY_FIRST(operation, FLAGS_ADD);
    TRY_FIRST(operation, MOVE);
    TRY_FIRST(operation, MOVE_PAIR);
    TRY_FIRST(operation, OR);
    TRY_FIRST(operation, XOR);
    return operation;
}

/* Returns false, having changed nothing, for a micro-op that needs the slow path. */
INLINE bool run_fast(Machine *machine, const Uop *uop)
{
    Value value;
    switch (fast_dispatch_order(uop->operation)) {
    case UOP_LOAD:
        return load_fast(machine, uop, operand_address(machine, uop), size_shift(uop));
    case UOP_ADDRESS:
        return !(A.unknown | B.unknown) &&
               set_result(machine, uop, (Value){operand_sum(machine, uop), 0});
    case UOP_MOVE:
        return set_result(machine, uop, B);
    case UOP_COMPARE:
        if (A.unknown | B.unknown)
            return false;
        machine->slots[SLOT_FLAGS] =
            flags_of_known_comparison(A.bits << size_shift(uop), B.bits << size_shift(uop));
        return true;
    case UOP_STORE:
        return store_fast(machine, operand_address(machine, uop), size_shift(uop),
                          operand_data(machine, uop));
    case UOP_BRANCH:
        value = slot_value(machine, SLOT_FLAGS);
        return !(value.unknown & uop->aux) && !condition_holds(uop, value);
    case UOP_PUSH:
        value = slot_value(machine, SLOT_STACK_POINTER);
        value.bits -= 8;
        if (!store_fast(machine, value, 0, B))
            return false;
        machine->slots[SLOT_STACK_POINTER].bits = value.bits;
        return true;
    case UOP_POP:
        if (uop->dst == SLOT_STACK_POINTER ||
            !load_fast(machine, uop, slot_value(machine, SLOT_STACK_POINTER), 0))
            return false;
        machine->slots[SLOT_STACK_POINTER].bits += 8;
        return true;
    case UOP_NOTHING:
        return true;
    case UOP_SUBTRACT:
        return set_result(machine, uop, value_with_carries(A.bits - B.bits, A.unknown | B.unknown));
    case UOP_AND:
        return set_result(machine, uop, value_and(A, B));
    case UOP_AND_NOT:
        return set_result(machine, uop, value_and((Value){~A.bits, A.unknown}, B));
    case UOP_OR:
        return set_result(machine, uop, value_or(A, B));
    case UOP_XOR:
        return set_result(machine, uop, (Value){A.bits ^ B.bits, A.unknown | B.unknown});
    case UOP_SHIFT_LEFT:
        return set_result(machine, uop, shifted(machine, uop, UOP_SHIFT_LEFT));
    case UOP_SHIFT_RIGHT:
        return set_result(machine, uop, shifted(machine, uop, UOP_SHIFT_RIGHT));
    case UOP_SHIFT_SIGNED:
        return set_result(machine, uop, shifted(machine, uop, UOP_SHIFT_SIGNED));
    case UOP_ROTATE_LEFT:
        return set_result(machine, uop, shifted(machine, uop, UOP_ROTATE_LEFT));
    case UOP_EXTEND:
        return set_result(machine, uop, value_extend(A, uop->aux & 63));
    case UOP_MERGE:
        value = value_left(value_right(B, uop->condition & 63), uop->aux & 63);
        return set_slot(machine, uop,
                        value_merge(A, value, ALL_BITS >> size_shift(uop) << (uop->aux & 63)));
    case UOP_SELECT:
        return !machine->is_watched && set_result(machine, uop, selected(machine, uop));
    case UOP_PREFETCH:
        return !machine->is_watched;
    case UOP_MULTIPLY:
        return set_result(machine, uop, value_with_carries(A.bits * B.bits, A.unknown | B.unknown));
    case UOP_MOVE_PAIR:
        machine->slots[uop->dst] = A;
        machine->slots[uop->dst + 1] = slot_value(machine, uop->a + 1);
        return true;
    case UOP_CONSTANT:
        return set_slot(machine, uop, (Value){(__u64)uop->target << 32 | (__u32)uop->imm, 0});
    case UOP_FLAGS_ADD:
        value = slot_value(machine, (__u8)uop->condition);
        return set_flags(machine, uop, flags_of_add(A, B, value, size_shift(uop)));
    case UOP_FLAGS_SUBTRACT:
        value = slot_value(machine, (__u8)uop->condition);
        return set_flags(machine, uop, flags_of_subtract(A, B, value, size_shift(uop)));
    case UOP_FLAGS_AND:
        return set_flags(machine, uop, flags_of_and(A, B, size_shift(uop)));
    default:
        return false;
    }
}

#undef A
#undef B

/* Returns how many it ran. */
INLINE __u32 run_fast_path(Machine *machine, const Uop *uop)
{
    __u32 count = 0;
#pragma GCC unroll 1
    for (; count < MAX_FAST_UOPS; count++, uop++) {
        OPAQUE(uop);
        if (!run_fast(machine, uop))
            break;
    }
    return count;
}
