/* SPDX-License-Identifier: MIT */
/* The enums of base/loop.h, apart so that the compiler plugin and the run-time need no GLib. */
#pragma once

typedef enum {
    DEPENDENCE_FLOW,
    DEPENDENCE_ANTI,
    DEPENDENCE_OUTPUT,
} DependenceKind;

/* What keeps a profile from vouching for a loop. */
typedef enum {
    HAZARD_IO = 1 << 0,
    HAZARD_HIDDEN_STATE = 1 << 1, /* rand, strtok and their like */
    HAZARD_UNINSTRUMENTED = 1 << 2,
    HAZARD_THREADS = 1 << 3,
    HAZARD_EARLY_EXIT = 1 << 4,
    HAZARD_UNCOUNTED = 1 << 5, /* the data decide when it ends */
    HAZARD_ASSEMBLY = 1 << 6,
    HAZARD_LIMIT = 1 << 7, /* the run passed one of the profiler's limits */
} LoopHazard;

/* With one of these, even the dependences that were seen may be false. */
#define HAZARDS_THAT_HIDE_ACCESSES                                                                 \
    (~(uint32_t)(HAZARD_EARLY_EXIT | HAZARD_UNCOUNTED | HAZARD_LIMIT))

/* Why `#pragma omp parallel for` cannot stand in front of a loop as it is written. */
typedef enum {
    OBSTACLE_NOT_CANONICAL = 1 << 0, /* no for or DO loop that counts to a fixed bound */
    /* Bits 1 and 2 are set in some old databases, and mean nothing. */
    OBSTACLE_PRIVATE_SOURCE = 1 << 3, /* the program's owner cannot read a file that it names */
} LoopObstacle;

/* The same word has the bit of the loop's Syntax, unless an early plugin compiled it. */
#define SYNTAX_BIT(syntax) (1U << (16 + (syntax)))

typedef enum {
    USE_CARRIES_VALUE = 1 << 0,   /* an iteration's result depends on whether another ran first */
    USE_REUSED = 1 << 1,          /* several iterations write the same place */
    USE_COPY_IN = 1 << 2,         /* an iteration reads a value from before the loop */
    USE_COPY_OUT = 1 << 3,        /* a value from the loop is read after it */
    USE_EARLY_OUT = 1 << 4,       /* ... and may not be the last iteration's */
    USE_ACCUMULATED = 1 << 5,     /* iterations combine values into it */
    USE_PARTIAL_SEEN = 1 << 6,    /* something else touches what was accumulated */
    USE_OTHER_ELEMENTS = 1 << 7,  /* the loop also names it outside the accumulation */
    USE_FLOATING = 1 << 8,        /* accumulated in floating point */
    USE_STEPPED = 1 << 9,         /* it grows by the same amount in every iteration */
    USE_UNEVEN = 1 << 10,         /* ... or so it seemed, but not in every run or place */
    USE_COUNTER = 1 << 11,        /* the loop's own variable */
    USE_BEHIND_POINTER = 1 << 12, /* it is reached only through pointers */
    USE_ALIASED = 1 << 13,        /* reached in a way that a clause would not redirect */
    USE_NO_OPERAND = 1 << 14,     /* OpenMP cannot name the accumulator */
    USE_LARGE = 1 << 15,          /* a copy of it may not fit on a thread's stack */
    USE_UNWATCHED = 1 << 16,      /* reads after the loop may have been missed */
    USE_UNSAFE_VALUE = 1 << 17,   /* it held a value that a reduction would change */
    USE_INSTANCE = 1 << 18,       /* no variable: see loop_note_instance() */
    USE_INSTANCE_RAN = 1 << 19,
} VariableUse;

typedef enum {
    REDUCE_ADD = 1 << 0,
    REDUCE_MULTIPLY = 1 << 1,
    REDUCE_MIN = 1 << 2,
    REDUCE_MAX = 1 << 3,
    REDUCE_BIT_AND = 1 << 4,
    REDUCE_BIT_OR = 1 << 5,
    REDUCE_BIT_XOR = 1 << 6,
    REDUCE_AND = 1 << 7,
    REDUCE_OR = 1 << 8,
} ReductionOperator;
