/* SPDX-License-Identifier: MIT */
/*
 * What instrumented code shares with the run-time library. The plugin lays these structures out
 * as arrays of 64-bit words, so every field that it fills is one.
 *
 * A program meets a newer shared library after an upgrade. So layouts, values and symbols here may
 * be added to, but not changed. That is why four hooks have symbols that differ from their names.
 */
#pragma once

#include <stdint.h>

#include "base/loop_flags.h"

enum {
    MAX_LEXICAL_DEPTH = 60,
    MAX_RANGES = 48,     /* in one loop */
    MIN_RANGE_TRIPS = 4, /* a shorter loop is checked access by access */
};

/* What the compiler already knows against a loop. */
typedef enum {
    LOOP_HAS_RECURRENCE = 1, /* it carries a value */
    LOOP_HAS_HAZARD = 2,
} LoopCodeFlag;

/* A loop in the code. depprof/description.h has the forms of the two strings. */
typedef struct LoopCode {
    const char *file, *description;
    struct LoopCode *outer; /* in the same function */
    uint64_t weight;        /* statements in an iteration, without inner loops and callees */
    uint64_t flags;         /* LoopCodeFlag */
    uint64_t slots;         /* a bit for each slot whose scalar it needs watched */
    uint64_t id;            /* 0 until it first runs */
} LoopCode;

typedef enum {
    ACCESS_READ = 1,
    ACCESS_WRITE = 2,
    ACCESS_UPDATE = ACCESS_READ | ACCESS_WRITE,
    ACCESS_MAY_READ = 4, /* perhaps a read, by code that we cannot see; it changes no tag */
} AccessKind;

typedef enum {
    SITE_ACCESS = 7,
    SITE_NAMED = 1 << 3,     /* it names a variable, rather than following a pointer */
    SITE_STATIC = 1 << 4,    /* all activations share that variable */
    SITE_REFERENCE = 1 << 5, /* the name stands for other memory in each call */
    SITE_FLOATING = 1 << 6,
    SITE_STEP = 1 << 7,         /* adds a constant */
    SITE_REGULAR = 1 << 8,      /* runs once in every iteration of its home loop */
    SITE_SCALAR_SLOT = 1 << 9,  /* it stands in for a scalar in a register: see LoopCode.slots */
    SITE_IRREDUCIBLE = 1 << 10, /* no reduction clause suits the item's type */
    SITE_LARGE = 1 << 11,       /* a copy of the variable may not fit on a thread's stack */
    SITE_DESCRIPTOR = 1 << 12,  /* an allocatable array's bounds, which a private copy inherits */
    SITE_VALUE_CHECK = 1 << 13, /* no access: see pathprof_unsafe_value() */
    SITE_OPERATOR_SHIFT = 16,   /* ReductionOperator, if it only accumulates */
    SITE_OPERATORS = (1 << 9) - 1,
    SITE_SLOT_SHIFT = 25, /* the number of that slot; 0 if there are too many */
} SiteTraits;

static inline uint32_t site_operator(uint32_t traits)
{
    return traits >> SITE_OPERATOR_SHIFT & SITE_OPERATORS;
}

/* A place in the code that touches memory. */
typedef struct {
    const char *file, *description;
    LoopCode *home; /* the innermost loop around it in its function */
    uint64_t traits;
    uint32_t id, route;
    /*
     * In a loop, the code decrements `countdown`, and unless that reaches 0 skips the hook for the
     * addresses in this range: all if another slice checks the site, and in a survey those known.
     */
    uintptr_t skip_start, skip_size;
    uint64_t countdown;
} AccessSite;

/* What is not watched for the rest of a loop's first iteration: see settling.h. */
typedef enum {
    SUSPEND_NONE,
    SUSPEND_INNER, /* its inner loops */
    SUSPEND_ALL,
} Suspension;

/* An active loop. A function's loops use the frames above pathprof_top at its entry. */
typedef struct {
    const LoopCode *skipping; /* set while nobody watches, when the code counts `ticks` by itself */
    uint64_t ticks;           /* times its header ran */
    const LoopCode *code;
    uint64_t watched_ticks, work_before;
    uint32_t loop, level, hazards, bindings_before;
    uint64_t suspension; /* Suspension */
} LoopFrame;

typedef enum {
    EXIT_EARLY,
    EXIT_AT_TOP, /* the last tick began no iteration */
    EXIT_AT_BOTTOM,
    EXIT_BREAK, /* the compiler knows of it */
} LoopExit;

/* An access whose address grows by the same stride in every iteration. */
typedef struct {
    AccessSite *site;
    uintptr_t first;
    intptr_t stride;
    uint64_t size;
    uint64_t
        must_be_invariant; /* the ranges were worked out on the assumption that nothing writes it */
} StridedRange;

/* How a library routine treats memory. a, b and c are its first arguments. */
typedef enum {
    ROUTINE_NONE,
    ROUTINE_COPY,            /* c bytes from b to a */
    ROUTINE_FILL,            /* writes c bytes of a */
    ROUTINE_ZERO,            /* writes b bytes of a */
    ROUTINE_COMPARE,         /* reads c bytes of a and b */
    ROUTINE_FIND,            /* reads a up to the result, or c bytes */
    ROUTINE_STRING,          /* reads the string a */
    ROUTINE_STRING_BOUNDED,  /* ... or b bytes of it */
    ROUTINE_STRING_FIND,     /* ... up to the result */
    ROUTINE_STRING_SEARCH,   /* reads the string b, and a up to a match at the result */
    ROUTINE_STRING_PICK,     /* reads the string b, and a up to the result */
    ROUTINE_STRING_SPAN,     /* reads the string b, and as many bytes of a as the result says */
    ROUTINE_STRINGS,         /* reads the strings a and b until they differ */
    ROUTINE_STRINGS_BOUNDED, /* ... or c bytes of them */
    ROUTINE_STRING_COPY,
    ROUTINE_STRING_COPY_BOUNDED,
    ROUTINE_APPEND,
    ROUTINE_APPEND_BOUNDED,
    ROUTINE_DUPLICATE,
    ROUTINE_DUPLICATE_BOUNDED,
    ROUTINE_NUMBER,        /* reads a number at a */
    ROUTINE_PARSE,         /* ... and writes a pointer at b */
    ROUTINE_PRINT,         /* writes as many bytes of a as the result says */
    ROUTINE_PRINT_BOUNDED, /* ... or b */
    ROUTINE_SEND,          /* reads c bytes of b */
    ROUTINE_SEND_ITEMS,    /* reads b * c bytes of a */
    ROUTINE_ALLOCATE,      /* a bytes */
    ROUTINE_ALLOCATE_ITEMS,
    ROUTINE_ALLOCATE_ALIGNED,
    ROUTINE_ALLOCATE_INTO,
    ROUTINE_REALLOCATE,
    ROUTINE_FREE,
    ROUTINE_DELETE,
    ROUTINE_DELETE_SIZED,
} Routine;

#ifndef __cplusplus
#pragma GCC visibility push(default)
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

extern PER_THREAD LoopFrame *pathprof_top;
/* The code skips the hooks for addresses in this range: see quiet.h. */
extern PER_THREAD uintptr_t pathprof_quiet_start, pathprof_quiet_size;
extern PER_THREAD uint64_t pathprof_work;
/* A returning function stores a hash of its name and its address, to show that it has hooks. */
extern PER_THREAD uint64_t pathprof_signature, pathprof_signer;
/* Set from the throw of an exception by instrumented code until it is caught. */
extern PER_THREAD uint64_t pathprof_thrown;

/* Each unit lists its source files and their loops as it is loaded. */
void pathprof_source(const char *listing);
/* At a loop's header: enters the loop, or begins its next iteration. */
void pathprof_tick(LoopCode *code, LoopFrame *frame);
/* Ends the loop of `frame`, and early all above it. Its function's variables lie below `stack`. */
void pathprof_leave(LoopFrame *frame, LoopExit how, uintptr_t stack);
/* After setjmp returns, with the frame of the loop around it. */
void pathprof_land(LoopFrame *frame);
/* Accounts for a whole innermost loop, or returns 0 if its accesses must be checked singly. */
uint64_t pathprof_ranges(LoopCode *code, LoopFrame *frame, uint64_t trips,
                         const StridedRange *ranges, uint64_t count, uintptr_t stack);
/* Gives LoopHazard to all active loops. `culprit` names the function that is called, or is NULL. */
void pathprof_hazard(uint64_t hazards, const char *culprit);
/* An accumulator holds what OpenMP would not keep: a NaN in a minimum, or 2 in a conjunction. */
void pathprof_unsafe_value(AccessSite *site) __asm__("pathprof_misfit");

#define DECLARE_HOOKS(size)                                                                        \
    void pathprof_read##size(uintptr_t address, AccessSite *site);                                 \
    void pathprof_write##size(uintptr_t address, AccessSite *site);                                \
    void pathprof_update##size(uintptr_t address, AccessSite *site);
DECLARE_HOOKS(1)
DECLARE_HOOKS(2)
DECLARE_HOOKS(4)
DECLARE_HOOKS(8)
void pathprof_access(uintptr_t address, AccessSite *site, uint64_t size);
/* A variable's lifetime starts, so the past of its memory is forgotten. */
void pathprof_lifetime_start(uintptr_t address, uint64_t size) __asm__("pathprof_birth");
/*
 * The loop of `frame` passes this variable's address to a call. Until that returns, accesses to the
 * variable through pointers count as accesses by its name, because a private copy would get them.
 */
void pathprof_bind_argument(uintptr_t address, AccessSite *site, uint64_t size,
                            LoopFrame *frame) __asm__("pathprof_lend");
void pathprof_unbind_arguments(LoopFrame *frame) __asm__("pathprof_end_loans");
/* Of a block from malloc(), or of NULL. */
uint64_t pathprof_block_size(uintptr_t block);
/* Follows the call, except where that frees memory. The sites stand for a and b. */
void pathprof_routine(Routine routine, AccessSite *first, AccessSite *second, uintptr_t a,
                      uintptr_t b, uintptr_t c, uintptr_t result);
#pragma GCC visibility pop
#endif
