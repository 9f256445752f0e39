#include "compiler/plugin/guard.h"

#include <glib.h>

enum {
    /* A remainder survives a sum only if that cannot overflow. */
    ROOM_FOR_SUMS = 16,
};

static bool limits_range(Knowledge wish, IntegerType type)
{
    Knowledge all = knowledge_of_type(type);
    return wish.low > all.low || wish.high < all.high;
}

unsigned guard_tests(Knowledge guard, IntegerType type, GuardTest tests[MAX_GUARD_TESTS])
{
    unsigned count = 0;
    if (limits_range(guard, type))
        tests[count++] = (GuardTest){OPERATION_ADD, (uint64_t)-guard.low & type_mask(type),
                                     (uint64_t)(guard.high - guard.low)};
    if (guard.mask && !knowledge_is_constant(guard))
        tests[count++] = (GuardTest){OPERATION_AND, guard.mask, guard.bits};
    if (guard.modulus && !knowledge_is_constant(guard))
        tests[count++] = (GuardTest){OPERATION_REMAINDER, guard.modulus, guard.residue};
    return count;
}

/* The values that make the comparison with a constant hold. */
static bool wish_for(Knowledge *wish, Knowledge known, IntegerType type, Integer constant,
                     unsigned orders)
{
    *wish = knowledge_of_type(type);
    orders &= knowledge_compare(known, knowledge_of_constant(constant));
    uint64_t unknown = ~known.mask & type_mask(type);
    if (orders && !(orders & (orders - 1)) && orders != ORDER_EQUAL && !(unknown & (unknown - 1))) {
        /* The test of a single bit. */
        wish->low = wish->high = orders == ORDER_LESS ? known.low : known.high;
        return true;
    }
    if (!(orders & ORDER_LESS))
        wish->low = constant + !(orders & ORDER_EQUAL);
    if (!(orders & ORDER_GREATER))
        wish->high = constant - !(orders & ORDER_EQUAL);
    return orders != (ORDER_LESS | ORDER_GREATER) && wish->low <= wish->high;
}

/* Turns a wish into one for bits alone. Its range must be all, or all that share some high bits. */
static bool as_bits(Knowledge *wish, IntegerType type, IntegerType operand_type)
{
    uint64_t spread = (uint64_t)(wish->high - wish->low);
    bool is_aligned = !(spread & (spread + 1)) && !((uint64_t)wish->low & spread);
    bool possible = !wish->modulus && (is_aligned || !limits_range(*wish, type));
    Knowledge result = knowledge_of_type(operand_type);
    result.mask = (wish->mask | ~spread) & type_mask(type);
    result.bits = (wish->bits | ((uint64_t)wish->low & ~spread)) & result.mask;
    *wish = result;
    return possible;
}

/* Moves the range by `distance` into the type. The part that would wrap round is given up. */
static bool move_range(Knowledge *wish, Integer distance, IntegerType type, IntegerType to)
{
    Knowledge all = knowledge_of_type(to);
    if (!limits_range(*wish, type)) {
        wish->low = all.low;
        wish->high = all.high;
        return true;
    }
    Integer low = wish->low + distance, high = wish->high + distance;
    if (type.precision == to.precision && (high < all.low || low > all.high)) {
        high += integer_wrap(low, to) - low;
        low = integer_wrap(low, to);
    }
    wish->low = MAX(low, all.low);
    wish->high = MIN(high, all.high);
    return wish->low <= wish->high;
}

static bool undo_sum(Knowledge *wish, const PathValue *value)
{
    /* To add 2^n - 1 is to subtract 1. */
    Integer added = integer_wrap(value->constant, (IntegerType){value->type.precision, true});
    wish->bits = (wish->bits - (uint64_t)added) & wish->mask;
    if (wish->modulus)
        wish->residue = integer_residue(wish->residue - added, wish->modulus);
    return (wish->mask & (wish->mask + 1)) == 0 &&
           move_range(wish, -added, value->type, value->type);
}

static bool undo_shift(Knowledge *wish, const PathValue *value)
{
    Knowledge all = knowledge_of_type(value->type);
    int places = (int)value->constant;
    Integer factor = (Integer)1 << places;
    wish->low = MAX(wish->low, all.low >> places) * factor;
    wish->high = MIN(wish->high, all.high >> places) * factor + (factor - 1);
    wish->mask <<= places;
    wish->bits <<= places;
    return !wish->modulus;
}

static bool undo_remainder(Knowledge *wish, const PathValue *value)
{
    if (!knowledge_is_constant(*wish) || wish->low < 0 || wish->low >= value->constant)
        return false;
    *wish = (Knowledge){.high = knowledge_of_type(value->type).high - ROOM_FOR_SUMS,
                        .modulus = (uint32_t)value->constant,
                        .residue = (uint32_t)wish->low};
    return true;
}

/* Turns a wish for the value into one for its operand. */
static bool undo(Knowledge *wish, const PathValue *value, IntegerType operand_type)
{
    switch (value->operation) {
    case OPERATION_CAST:
        if (value->type.precision < operand_type.precision)
            return as_bits(wish, value->type, operand_type);
        return move_range(wish, 0, value->type, operand_type);
    case OPERATION_ADD:
        return undo_sum(wish, value);
    case OPERATION_AND:
        if (value->constant >= 0 && limits_range(*wish, value->type)) {
            wish->low = MAX(wish->low, 0);
            wish->high = MIN(wish->high, value->constant);
        }
        if (!as_bits(wish, value->type, operand_type))
            return false;
        wish->mask &= (uint64_t)value->constant;
        return true;
    case OPERATION_XOR:
        if (!as_bits(wish, value->type, operand_type))
            return false;
        wish->bits ^= (uint64_t)value->constant;
        return true;
    case OPERATION_SHIFT_RIGHT:
        return undo_shift(wish, value);
    case OPERATION_REMAINDER:
        return undo_remainder(wish, value);
    }
    return false;
}

bool guard_narrow(Knowledge *guard, uint32_t root, const PathCode *code, const Knowledge *known,
                  Comparison comparison)
{
    uint32_t at = comparison.left;
    Knowledge wish;
    if (!knowledge_is_constant(known[comparison.right]) ||
        !wish_for(&wish, known[at], code->values[at].type, known[comparison.right].low,
                  comparison.orders))
        return false;
    for (; at != root; at = code->values[at].operand) {
        const PathValue *value = &code->values[at];
        if (value->kind != VALUE_MERGED && (value->kind != VALUE_COMPUTED ||
                                            !undo(&wish, value, code->values[value->operand].type)))
            return false;
        wish.mask &= type_mask(code->values[value->operand].type);
        wish.bits &= wish.mask;
    }
    guard->low = MAX(guard->low, wish.low);
    guard->high = MIN(guard->high, wish.high);
    guard->bits |= wish.bits & ~guard->mask;
    guard->mask |= wish.mask;
    if (!guard->modulus) {
        guard->modulus = wish.modulus;
        guard->residue = wish.residue;
    }
    /* The remainder is taken in the root's own width, and without a sign. */
    return !guard->modulus ||
           (guard->low >= 0 && guard->modulus <= type_mask(code->values[root].type));
}
