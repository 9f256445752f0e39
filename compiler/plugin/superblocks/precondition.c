#include "compiler/plugin/superblocks/precondition.h"

#include <glib.h>

enum {
    /* A guard on a remainder excludes the top values, so that adding this much cannot wrap. */
    ROOM_FOR_SUMS = 16,
};

static bool limits_range(AbstractValue required, IntegerType type)
{
    AbstractValue all = abstract_top(type);
    return required.low > all.low || required.high < all.high;
}

unsigned guard_tests(AbstractValue guard, IntegerType type, GuardTest tests[MAX_GUARD_TESTS])
{
    /* The test takes an unsigned remainder, which would be wrong for negative values. */
    g_assert(guard.low <= guard.high && (!guard.modulus || guard.low >= 0));
    unsigned count = 0;
    if (limits_range(guard, type))
        tests[count++] = (GuardTest){OPERATION_ADD, (uint64_t)-guard.low & integer_mask(type),
                                     (uint64_t)(guard.high - guard.low)};
    if (guard.mask && !abstract_is_constant(guard))
        tests[count++] = (GuardTest){OPERATION_AND, guard.mask, guard.bits};
    if (guard.modulus && !abstract_is_constant(guard))
        tests[count++] = (GuardTest){OPERATION_REMAINDER, guard.modulus, guard.residue};
    return count;
}

/* The values that make the comparison with a constant hold. */
static bool require_comparison(AbstractValue *required, AbstractValue known, IntegerType type,
                               Integer constant, unsigned orders)
{
    *required = abstract_top(type);
    orders &= abstract_compare(known, abstract_constant(constant));
    uint64_t unknown = ~known.mask & integer_mask(type);
    if (orders && !(orders & (orders - 1)) && orders != ORDER_EQUAL && !(unknown & (unknown - 1))) {
        /* The test of a single bit. */
        required->low = required->high = orders == ORDER_LESS ? known.low : known.high;
        return true;
    }
    if (!(orders & ORDER_LESS))
        required->low = constant + !(orders & ORDER_EQUAL);
    if (!(orders & ORDER_GREATER))
        required->high = constant - !(orders & ORDER_EQUAL);
    return orders != (ORDER_LESS | ORDER_GREATER) && required->low <= required->high;
}

/* Restates it as known bits. Its interval must be the whole type or an aligned power of 2. */
static bool as_bits(AbstractValue *required, IntegerType type, IntegerType operand_type)
{
    uint64_t spread = (uint64_t)(required->high - required->low);
    bool is_aligned = !(spread & (spread + 1)) && !((uint64_t)required->low & spread);
    bool possible = !required->modulus && (is_aligned || !limits_range(*required, type));
    AbstractValue result = abstract_top(operand_type);
    result.mask = (required->mask | ~spread) & integer_mask(type);
    result.bits = (required->bits | ((uint64_t)required->low & ~spread)) & result.mask;
    *required = result;
    return possible;
}

/* Moves the range by `distance` into the type. The part that would wrap round is given up. */
static bool move_range(AbstractValue *required, Integer distance, IntegerType type, IntegerType to)
{
    AbstractValue all = abstract_top(to);
    if (!limits_range(*required, type)) {
        required->low = all.low;
        required->high = all.high;
        return true;
    }
    Integer low = required->low + distance, high = required->high + distance;
    if (type.precision == to.precision && (high < all.low || low > all.high)) {
        high += integer_wrap(low, to) - low;
        low = integer_wrap(low, to);
    }
    required->low = MAX(low, all.low);
    required->high = MIN(high, all.high);
    return required->low <= required->high;
}

static bool invert_sum(AbstractValue *required, const PathValue *value)
{
    /* To add 2^n - 1 is to subtract 1. */
    Integer added = integer_wrap(value->constant, (IntegerType){value->type.precision, true});
    required->bits = (required->bits - (uint64_t)added) & required->mask;
    if (required->modulus)
        required->residue = integer_residue(required->residue - added, required->modulus);
    return (required->mask & (required->mask + 1)) == 0 &&
           move_range(required, -added, value->type, value->type);
}

static bool invert_shift(AbstractValue *required, const PathValue *value)
{
    AbstractValue all = abstract_top(value->type);
    int places = (int)value->constant;
    Integer factor = (Integer)1 << places;
    required->low = MAX(required->low, all.low >> places) * factor;
    required->high = MIN(required->high, all.high >> places) * factor + (factor - 1);
    required->mask <<= places;
    required->bits <<= places;
    return !required->modulus;
}

static bool invert_remainder(AbstractValue *required, const PathValue *value)
{
    if (!abstract_is_constant(*required) || required->low < 0 || required->low >= value->constant)
        return false;
    *required = (AbstractValue){.high = abstract_top(value->type).high - ROOM_FOR_SUMS,
                                .modulus = (uint32_t)value->constant,
                                .residue = (uint32_t)required->low};
    return true;
}

/* Turns a precondition on the value into one on its operand. */
static bool invert(AbstractValue *required, const PathValue *value, IntegerType operand_type)
{
    switch (value->operation) {
    case OPERATION_CAST:
        if (value->type.precision < operand_type.precision)
            return as_bits(required, value->type, operand_type);
        return move_range(required, 0, value->type, operand_type);
    case OPERATION_ADD:
        return invert_sum(required, value);
    case OPERATION_AND:
        if (value->constant >= 0 && limits_range(*required, value->type)) {
            required->low = MAX(required->low, 0);
            required->high = MIN(required->high, value->constant);
        }
        if (!as_bits(required, value->type, operand_type))
            return false;
        required->mask &= (uint64_t)value->constant;
        return true;
    case OPERATION_XOR:
        if (!as_bits(required, value->type, operand_type))
            return false;
        required->bits ^= (uint64_t)value->constant;
        return true;
    case OPERATION_SHIFT_RIGHT:
        return invert_shift(required, value);
    case OPERATION_REMAINDER:
        return invert_remainder(required, value);
    }
    return false;
}

bool precondition_add(AbstractValue *guard, uint32_t root, const PathCode *code,
                      const AbstractValue *known, Comparison comparison)
{
    uint32_t at = comparison.left;
    AbstractValue required;
    if (!abstract_is_constant(known[comparison.right]) ||
        !require_comparison(&required, known[at], code->values[at].type,
                            known[comparison.right].low, comparison.orders))
        return false;
    for (; at != root; at = code->values[at].operand) {
        const PathValue *value = &code->values[at];
        if (value->kind != VALUE_PHI &&
            (value->kind != VALUE_COMPUTED ||
             !invert(&required, value, code->values[value->operand].type)))
            return false;
        required.mask &= integer_mask(code->values[value->operand].type);
        required.bits &= required.mask;
    }
    guard->low = MAX(guard->low, required.low);
    guard->high = MIN(guard->high, required.high);
    guard->bits |= required.bits & ~guard->mask;
    guard->mask |= required.mask;
    if (!guard->modulus) {
        guard->modulus = required.modulus;
        guard->residue = required.residue;
    }
    /* On a path that no run can take, the comparisons may contradict each other. */
    if (guard->low > guard->high)
        return false;
    /* The remainder is taken in the root's own width, and without a sign. */
    return !guard->modulus ||
           (guard->low >= 0 && guard->modulus <= integer_mask(code->values[root].type));
}
