/*
 * What is known of an integer: a range, some bits, and a remainder. Branches are removed on its
 * word, so every function here errs only towards knowing less.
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
    Integer low, high;         /* no value fits if low > high */
    uint64_t mask, bits;       /* of the value as 64 bits, extended by its sign */
    uint32_t modulus, residue; /* a modulus of 0 says nothing; the residue is never negative */
} Knowledge;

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

Knowledge knowledge_of_type(IntegerType type);
Knowledge knowledge_of_constant(Integer constant);

/* Of a value of that type of which both are true. */
Knowledge knowledge_meet(Knowledge a, Knowledge b, IntegerType type);

/* Of the result, which has that type. */
Knowledge knowledge_after(Operation operation, Knowledge operand, Integer constant,
                          IntegerType type);

/* The orders in which two values may stand. */
unsigned knowledge_compare(Knowledge left, Knowledge right);

static inline bool knowledge_is_constant(Knowledge known)
{
    return known.low == known.high;
}

/* The bits that a value of the type has. */
static inline uint64_t type_mask(IntegerType type)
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
