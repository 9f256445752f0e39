/* What the parts of the interpreter share: operands, and the order in which to test operations. */
#pragma once

#include "collector/interpreter/arithmetic.h"

INLINE Value operand_a(const Machine *machine, const Uop *uop)
{
    return slot_value(machine, uop->a);
}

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
    return uop->condition >> (flags.bits & ALL_FLAGS) & 1;
}

/*
 * BPF has no jump tables. A function that returns its argument through a row of these leads a
 * switch through a row of tests, of which at most one is mispredicted. In the compiler's own tree
 * of tests, any may be.
 */
#ifdef __bpf__
#define TRY_FIRST(operation, name)                                                                 \
    do {                                                                                           \
        if ((operation) == UOP_##name)                                                             \
            return UOP_##name;                                                                     \
        OPAQUE(operation);                                                                         \
    } while (0)
#else
#define TRY_FIRST(operation, name) (void)0
#endif
