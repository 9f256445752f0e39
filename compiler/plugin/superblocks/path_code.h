/*
 * A path through a function, as path_values.cc describes it to the planner: its branches, and the
 * values that they test. Values are in SSA form with the loops unrolled, so a name that the path
 * defines twice is two values.
 */
#pragma once

#include "compiler/plugin/superblocks/abstract_value.h"

typedef enum {
    VALUE_OPAQUE,
    VALUE_CONSTANT,
    VALUE_PHI,      /* a PHI of block `position`; it is `operand` if the path led there */
    VALUE_COMPUTED, /* from `operand` and `constant` */
} ValueKind;

/* One execution of one definition. Its operand is an earlier value. */
typedef struct {
    ValueKind kind;
    IntegerType type;
    Operation operation;
    uint32_t operand, position;
    Integer constant;
} PathValue;

typedef struct {
    uint32_t left, right;
    unsigned orders; /* in which it holds */
} Comparison;

typedef enum {
    BRANCH_KEPT,
    BRANCH_FOLDED,  /* in the copy it always stays on the path */
    BRANCH_GUARDED, /* the copy tests `guard` instead, and on failure goes to the original branch */
} Decision;

enum {
    MAX_COMPARISONS = 4,
};

typedef struct {
    double count;  /* of the runs that came this far along the path */
    double others; /* of the runs that came to the block in some other way */
    uint32_t size; /* in statements */
    bool joins;    /* it has another way in */
    bool repeats;  /* the path has been here before */
    /* Its branch stays on the path just when all of these hold. None if that is not known. */
    Comparison comparisons[MAX_COMPARISONS];
    uint32_t comparison_count;

    /* The planner sets the rest. */
    Decision decision;
    double staying; /* the probability that the copy goes on along the path */
    uint32_t guarded_value;
    /* Of that value. It is never empty, and with a modulus its range is not negative. */
    AbstractValue guard;
} PathBlock;

typedef struct {
    const PathValue *values;
    uint32_t value_count;
    PathBlock *blocks;
    uint32_t block_count;
    bool starts_at_first; /* no plan may leave out its first blocks */
} PathCode;
