#include "compiler/plugin/superblocks/abstract_value.h"

#include <glib.h>

static const AbstractValue empty = {.low = 1, .high = 0};

AbstractValue abstract_top(IntegerType type)
{
    Integer half = (Integer)1 << (type.precision - 1);
    return type.is_signed ? (AbstractValue){.low = -half, .high = half - 1}
                          : (AbstractValue){.high = 2 * half - 1};
}

AbstractValue abstract_constant(Integer constant)
{
    return (AbstractValue){constant, constant, UINT64_MAX, (uint64_t)constant, 0, 0};
}

Integer integer_wrap(Integer value, IntegerType type)
{
    Integer lowest = (uint64_t)value & integer_mask(type);
    return lowest > abstract_top(type).high ? lowest - ((Integer)1 << type.precision) : lowest;
}

static bool bits_conflict(AbstractValue a, AbstractValue b)
{
    return (a.bits ^ b.bits) & a.mask & b.mask;
}

static bool residue_excludes(AbstractValue known, Integer value)
{
    return known.modulus && integer_residue(value, known.modulus) != known.residue;
}

/* The reduction: the known bits narrow the interval, and its common high bits become known. */
static AbstractValue reduce(AbstractValue known, IntegerType type)
{
    g_assert(!(known.bits & ~known.mask) && (!known.modulus || known.residue < known.modulus));
    uint64_t unknown = ~known.mask & integer_mask(type);
    uint64_t sign = type.is_signed ? UINT64_C(1) << (type.precision - 1) : 0;
    Integer least = integer_wrap(known.bits | (unknown & sign), type);
    Integer most = integer_wrap(known.bits | (unknown & ~sign), type);
    known.low = MAX(known.low, least);
    known.high = MIN(known.high, most);
    if (known.low > known.high)
        return empty;
    if ((known.low < 0) == (known.high < 0)) {
        uint64_t differing = (uint64_t)known.low ^ (uint64_t)known.high;
        uint64_t shared = differing ? ~(UINT64_MAX >> __builtin_clzll(differing)) : UINT64_MAX;
        if (bits_conflict(known, (AbstractValue){.mask = shared, .bits = (uint64_t)known.low}))
            return empty;
        known.mask |= shared;
        known.bits |= (uint64_t)known.low & shared;
    }
    return abstract_is_constant(known) && residue_excludes(known, known.low) ? empty : known;
}

AbstractValue abstract_meet(AbstractValue a, AbstractValue b, IntegerType type)
{
    if (bits_conflict(a, b) || (a.modulus && a.modulus == b.modulus && a.residue != b.residue))
        return empty;
    AbstractValue both = a.modulus ? a : b;
    both.low = MAX(a.low, b.low);
    both.high = MIN(a.high, b.high);
    both.mask = a.mask | b.mask;
    both.bits = a.bits | b.bits;
    return reduce(both, type);
}

/*
 * Stores an unbounded number in the type. Its low bits stay known. The interval and the congruence
 * do only if all of its values wrap by the same amount.
 */
static AbstractValue wrap_into(AbstractValue known, IntegerType type)
{
    Integer low = integer_wrap(known.low, type), high = integer_wrap(known.high, type);
    AbstractValue result = abstract_top(type);
    result.mask = known.mask & integer_mask(type);
    result.bits = known.bits & integer_mask(type);
    if (high - low == known.high - known.low) {
        result.low = low;
        result.high = high;
        result.modulus = known.modulus;
        result.residue =
            known.modulus ? integer_residue(known.residue + low - known.low, known.modulus) : 0;
    }
    return reduce(result, type);
}

/* The known bits below the lowest unknown one, which no carry can reach. */
static uint64_t lowest_known(AbstractValue known)
{
    return known.mask & ~(known.mask + 1);
}

static AbstractValue add_constant(AbstractValue known, Integer constant)
{
    known.low += constant;
    known.high += constant;
    known.mask = lowest_known(known);
    known.bits = (known.bits + (uint64_t)constant) & known.mask;
    if (known.modulus)
        known.residue = integer_residue(known.residue + constant, known.modulus);
    return known;
}

static AbstractValue take_remainder(AbstractValue known, uint32_t modulus)
{
    if (abstract_is_constant(known))
        return abstract_constant(known.low % modulus);
    if (known.low < 0)
        return (AbstractValue){.low = 1 - (Integer)modulus, .high = modulus - 1};
    if (known.modulus && known.modulus % modulus == 0)
        return abstract_constant(known.residue % modulus);
    if ((modulus & (modulus - 1)) == 0 && (modulus - 1) <= lowest_known(known))
        return abstract_constant(known.bits % modulus);
    return (AbstractValue){.high = modulus - 1};
}

AbstractValue abstract_apply(Operation operation, AbstractValue operand, Integer constant,
                             IntegerType type)
{
    g_assert(operation != OPERATION_SHIFT_RIGHT || (constant >= 0 && constant < type.precision));
    g_assert(operation != OPERATION_REMAINDER || (constant > 0 && constant <= MAX_MODULUS));
    AbstractValue result = abstract_top(type);
    if (operand.low > operand.high)
        return result;
    switch (operation) {
    case OPERATION_CAST:
        result = operand;
        break;
    case OPERATION_ADD:
        result = add_constant(operand, constant);
        break;
    case OPERATION_AND:
        result.mask = operand.mask | ~(uint64_t)constant;
        result.bits = operand.bits & (uint64_t)constant;
        break;
    case OPERATION_XOR:
        result.mask = operand.mask;
        result.bits = (operand.bits ^ (uint64_t)constant) & operand.mask;
        break;
    case OPERATION_SHIFT_RIGHT:
        result = (AbstractValue){operand.low >> constant,
                                 operand.high >> constant,
                                 operand.mask >> constant,
                                 operand.bits >> constant,
                                 0,
                                 0};
        break;
    case OPERATION_REMAINDER:
        result = take_remainder(operand, (uint32_t)constant);
        break;
    }
    return wrap_into(result, type);
}

unsigned abstract_compare(AbstractValue left, AbstractValue right)
{
    if (left.low > left.high || right.low > right.high)
        return ORDER_ANY;
    bool differ = left.high < right.low || right.high < left.low || bits_conflict(left, right) ||
                  (abstract_is_constant(right) && residue_excludes(left, right.low));
    return (left.low < right.high ? ORDER_LESS : 0) | (differ ? 0 : ORDER_EQUAL) |
           (left.high > right.low ? ORDER_GREATER : 0);
}
