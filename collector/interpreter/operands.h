/* Fetches a micro-op's operands from the machine, as uop.h defines them. */
#pragma once

#include "collector/interpreter/memory.h"
#include "collector/interpreter/registers.h"

INLINE Value operand_a(const Machine *machine, const Uop *uop)
{
    return slot_value(machine, uop->a);
}

/* It ignores carries from unknown bits, so only sums and addresses may have both a slot and imm. */
INLINE Value operand_b(const Machine *machine, const Uop *uop)
{
    Value b = slot_value(machine, uop->b);
    return (Value){b.bits + uop->imm, b.unknown};
}

INLINE Value operand_address(const Machine *machine, const Uop *uop)
{
    Value a = slot_value(machine, uop->a), b = slot_value(machine, uop->b);
    return (Value){a.bits + (b.bits << (uop->aux & 63)) + uop->imm, a.unknown | b.unknown};
}

/* The result of a UOP_ADDRESS. */
INLINE __u64 operand_sum(const Machine *machine, const Uop *uop)
{
    return slot_value(machine, uop->a).bits + uop->imm +
           slot_value(machine, uop->b).bits * (__s32)uop->target;
}

/* What a UOP_STORE stores. */
INLINE Value operand_data(const Machine *machine, const Uop *uop)
{
    Value data = slot_value(machine, uop->dst);
    return (Value){data.bits + (__s32)uop->target, data.unknown};
}

INLINE __u64 size_shift(const Uop *uop)
{
#ifdef __bpf__
    return uop->shift; /* any count is defined here */
#else
    return uop->shift & 63;
#endif
}

INLINE bool condition_holds(const Uop *uop, Value flags)
{
    return uop->condition >> (flags.bits % 16) & 1;
}

INLINE bool stack_push(Machine *machine, Value value)
{
    machine->slots[SLOT_STACK_POINTER].bits -= 8;
    return memory_store(machine, slot_value(machine, SLOT_STACK_POINTER), 0, value);
}

INLINE bool stack_pop(Machine *machine, Value *value)
{
    Value top = slot_value(machine, SLOT_STACK_POINTER);
    machine->slots[SLOT_STACK_POINTER].bits = top.bits + 8;
    return memory_load(machine, top, 0, value);
}
