/*
 * The abstract domain of the range analysis: the reduced product of an interval, known bits and a
 * congruence. An AbstractValue stands for the set of integers that satisfy all three.
 *
 * Branches are removed on the word of this analysis, so a fault here would miscompile a program. It
 * is sound because every function overapproximates: if the operands lie in their sets, then the
 * result lies in the set that is returned. A set may be too large, which only costs a missed
 * optimization.
 *
 * - Numbers have 128 bits, so nothing overflows here for types of up to 64. An operation is first
 *   done on unbounded integers, and its result is then wrapped into its type. Signed overflow wraps
 *   too, so no conclusion rests on undefined behaviour.
 * - The empty set would justify anything. It is treated as unknown instead, so that contradictory
 *   assumptions decide no branch.
 * - A path has no joins and no cycles, so the domain needs neither a join nor widening.
 *
 * tests/unit/test_superblock_plan.c checks all this against the concrete values of random programs.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef __int128 Integer;

typedef struct {
    uint8_t precision; /* 1 to 64 */
    bool is_signed;
} IntegerType;

typedef struct {
    Integer low, high;   /* no value fits if low > high */
    uint64_t mask, bits; /* which bits are known, and those bits, of the sign-extended value */
    uint32_t modulus, residue; /* a modulus of 0 says nothing; the residue is never negative */
} AbstractValue;

/* Each has one operand and one constant. Sums wrap round. */
typedef enum {
    OPERATION_CAST,
    OPERATION_ADD,
    OPERATION_AND,
    OPERATION_XOR,
    OPERATION_SHIFT_RIGHT, /* by less than the precision */
    OPERATION_REMAINDER,   /* as in C, by 1 to MAX_MODULUS */
} Operation;

/* A set of the ways in which one value can stand to another. */
enum {
    ORDER_LESS = 1,
    ORDER_EQUAL = 2,
    ORDER_GREATER = 4,
    ORDER_ANY = 7,
    MAX_MODULUS = 1 << 30,
};

/* All values of the type. */
AbstractValue abstract_top(IntegerType type);
AbstractValue abstract_constant(Integer constant);

/* The intersection, for values of that type. */
AbstractValue abstract_meet(AbstractValue a, AbstractValue b, IntegerType type);

/* The transfer function of an operation whose result has that type. */
AbstractValue abstract_apply(Operation operation, AbstractValue operand, Integer constant,
                             IntegerType type);

/* The set of the orders in which two values may stand. */
unsigned abstract_compare(AbstractValue left, AbstractValue right);

static inline bool abstract_is_constant(AbstractValue known)
{
    return known.low == known.high;
}

/* The bits that a value of the type has. */
static inline uint64_t integer_mask(IntegerType type)
{
    return UINT64_MAX >> (64 - type.precision);
}

/* The value of the type that has the same lowest bits. */
Integer integer_wrap(Integer value, IntegerType type);

/* Never negative. */
static inline uint32_t integer_residue(Integer value, uint32_t modulus)
{
    return (uint32_t)((value % modulus + modulus) % modulus);
}
