#include "compiler/plugin/knowledge.h"

#include <glib.h>

static const Knowledge impossible = {.low = 1, .high = 0};

Knowledge knowledge_of_type(IntegerType type)
{
    Integer half = (Integer)1 << (type.precision - 1);
    return type.is_signed ? (Knowledge){.low = -half, .high = half - 1}
                          : (Knowledge){.high = 2 * half - 1};
}

Knowledge knowledge_of_constant(Integer constant)
{
    return (Knowledge){constant, constant, UINT64_MAX, (uint64_t)constant, 0, 0};
}

Integer integer_wrap(Integer value, IntegerType type)
{
    Integer lowest = (uint64_t)value & type_mask(type);
    return lowest > knowledge_of_type(type).high ? lowest - ((Integer)1 << type.precision) : lowest;
}

static bool bits_conflict(Knowledge a, Knowledge b)
{
    return (a.bits ^ b.bits) & a.mask & b.mask;
}

static bool residue_excludes(Knowledge known, Integer value)
{
    return known.modulus && integer_residue(value, known.modulus) != known.residue;
}

/* Lets the range and the bits each add to the other. */
static Knowledge tighten(Knowledge known, IntegerType type)
{
    uint64_t unknown = ~known.mask & type_mask(type);
    uint64_t sign = type.is_signed ? UINT64_C(1) << (type.precision - 1) : 0;
    Integer least = integer_wrap(known.bits | (unknown & sign), type);
    Integer most = integer_wrap(known.bits | (unknown & ~sign), type);
    known.low = MAX(known.low, least);
    known.high = MIN(known.high, most);
    if (known.low > known.high)
        return impossible;
    if ((known.low < 0) == (known.high < 0)) {
        uint64_t differing = (uint64_t)known.low ^ (uint64_t)known.high;
        uint64_t shared = differing ? ~(UINT64_MAX >> __builtin_clzll(differing)) : UINT64_MAX;
        if (bits_conflict(known, (Knowledge){.mask = shared, .bits = (uint64_t)known.low}))
            return impossible;
        known.mask |= shared;
        known.bits |= (uint64_t)known.low & shared;
    }
    return knowledge_is_constant(known) && residue_excludes(known, known.low) ? impossible : known;
}

Knowledge knowledge_meet(Knowledge a, Knowledge b, IntegerType type)
{
    if (bits_conflict(a, b) || (a.modulus && a.modulus == b.modulus && a.residue != b.residue))
        return impossible;
    Knowledge both = a.modulus ? a : b;
    both.low = MAX(a.low, b.low);
    both.high = MIN(a.high, b.high);
    both.mask = a.mask | b.mask;
    both.bits = a.bits | b.bits;
    return tighten(both, type);
}

/* Of what is left when a number of any size is stored in the type. */
static Knowledge store(Knowledge known, IntegerType type)
{
    Integer low = integer_wrap(known.low, type), high = integer_wrap(known.high, type);
    Knowledge result = knowledge_of_type(type);
    result.mask = known.mask & type_mask(type);
    result.bits = known.bits & type_mask(type);
    if (high - low == known.high - known.low) {
        result.low = low;
        result.high = high;
        result.modulus = known.modulus;
        result.residue =
            known.modulus ? integer_residue(known.residue + low - known.low, known.modulus) : 0;
    }
    return tighten(result, type);
}

/* The known bits below the lowest unknown one, which no carry can reach. */
static uint64_t lowest_known(Knowledge known)
{
    return known.mask & ~(known.mask + 1);
}

static Knowledge after_sum(Knowledge known, Integer constant)
{
    known.low += constant;
    known.high += constant;
    known.mask = lowest_known(known);
    known.bits = (known.bits + (uint64_t)constant) & known.mask;
    if (known.modulus)
        known.residue = integer_residue(known.residue + constant, known.modulus);
    return known;
}

static Knowledge after_remainder(Knowledge known, uint32_t modulus)
{
    if (knowledge_is_constant(known))
        return knowledge_of_constant(known.low % modulus);
    if (known.low < 0)
        return (Knowledge){.low = 1 - (Integer)modulus, .high = modulus - 1};
    if (known.modulus && known.modulus % modulus == 0)
        return knowledge_of_constant(known.residue % modulus);
    if ((modulus & (modulus - 1)) == 0 && (modulus - 1) <= lowest_known(known))
        return knowledge_of_constant(known.bits % modulus);
    return (Knowledge){.high = modulus - 1};
}

Knowledge knowledge_after(Operation operation, Knowledge operand, Integer constant,
                          IntegerType type)
{
    Knowledge result = knowledge_of_type(type);
    if (operand.low > operand.high)
        return result;
    switch (operation) {
    case OPERATION_CAST:
        result = operand;
        break;
    case OPERATION_ADD:
        result = after_sum(operand, constant);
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
        result = (Knowledge){operand.low >> constant,
                             operand.high >> constant,
                             operand.mask >> constant,
                             operand.bits >> constant,
                             0,
                             0};
        break;
    case OPERATION_REMAINDER:
        result = after_remainder(operand, (uint32_t)constant);
        break;
    }
    return store(result, type);
}

unsigned knowledge_compare(Knowledge left, Knowledge right)
{
    if (left.low > left.high || right.low > right.high)
        return ORDER_ANY;
    bool differ = left.high < right.low || right.high < left.low || bits_conflict(left, right) ||
                  (knowledge_is_constant(right) && residue_excludes(left, right.low));
    return (left.low < right.high ? ORDER_LESS : 0) | (differ ? 0 : ORDER_EQUAL) |
           (left.high > right.low ? ORDER_GREATER : 0);
}
