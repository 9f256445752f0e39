/*
 * What runs have shown about a source loop. Evidence only grows: counts add and flags accumulate,
 * in any order, so a dependence seen once stays. depprof/verdict.h draws the conclusions.
 *
 * Strings are never NULL: what is not known is "" or 0. They are interned (g_intern_string), so
 * nobody frees them and structures are copied by assignment. Databases hold the values of the
 * enums, which therefore never change.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/loop_flags.h"
#include "base/source_hash.h"
#include "base/syntax.h"

/* A loop is hot if it has at least this part of a run. */
#define HOT_LOOP_SHARE 0.01

typedef struct {
    const char *file; /* absolute, without symbolic links */
    uint32_t line, column;
} SourcePlace;

typedef struct {
    SourcePlace place; /* of the keyword; columns count bytes from 1 */
    const char *hash;  /* loop_source_hash() of the file as it was compiled */
} LoopId;

/* All fields but count and distance are its key. */
typedef struct {
    DependenceKind kind;
    bool carried; /* by this loop; otherwise both ends lie in one of its iterations */
    const char *variable;
    SourcePlace source, sink; /* the earlier access, which may not be known, and the later */
    uint64_t count;
    uint64_t distance; /* the shortest, in iterations; 0 if not carried or not known */
} Dependence;

/* How a loop uses a variable, or as "*p" the memory behind a pointer. The name is its key. */
typedef struct {
    const char *name;
    uint32_t uses;      /* VariableUse */
    uint32_t operators; /* ReductionOperator */
    /* What a reduction or linear clause says of it: "hist[0:256]", "j:2". "" is the bare name. */
    const char *operand;
} LoopVariable;

/* As in clauses and dependences: without the star. Interned. */
const char *loop_variable_label(const char *name);

typedef struct {
    LoopId id;
    const char *function;
    uint64_t runs;
    uint64_t entries, iterations;  /* iterations / entries is the mean trip count */
    uint64_t min_trips, max_trips; /* of one entry */
    uint64_t unwatched;            /* iterations that ran while it was settled or suspended */
    uint64_t work;       /* statements run in it and its callees; each is roughly an instruction */
    uint64_t run_work;   /* the same for the whole of the runs that reached it */
    uint32_t hazards;    /* LoopHazard */
    const char *culprit; /* a function that caused one of them */
    uint32_t obstacles;  /* LoopObstacle and SYNTAX_BIT() */
    bool calls;          /* its body calls instrumented code */
    GArray *parents;     /* LoopId: the loops directly inside which it ran, also through calls */
    GArray *dependences; /* Dependence */
    GArray *variables;   /* LoopVariable */
} Loop;

Loop *loop_new(LoopId id);
void loop_free(Loop *loop);

/* As the compiler recorded it, or else as its file's name suggests. */
Syntax loop_syntax(const Loop *loop);

/*
 * A loop has an instance in each function that is made of its text, as from a template. One
 * directive serves them all, so each must have run, with two iterations or more. Instances are kept
 * among the loop's variables, so that they add up over runs in the same way.
 */
void loop_note_instance(Loop *loop, const char *function, bool ran);
/* Its function, or NULL. The loop is normalized. */
const char *loop_instance_that_never_ran(const Loop *loop);

/* By file, line, column and hash. */
int loop_id_compare(const LoopId *left, const LoopId *right);

/* An empty array of Loop, which owns them. */
GPtrArray *loops_new(void);

/*
 * Adds the evidence of `more` to `sum`. Both are arrays of Loop, in any order, and may repeat a
 * key at any level. `sum` ends as loops_normalize() leaves it.
 */
void loops_add(GPtrArray *sum, const GPtrArray *more);

/* Sorts the loops and their arrays by key, and adds up what has the same key. */
void loops_normalize(GPtrArray *loops);

/* In a normalized array; NULL if it is not there. */
Loop *loops_find(const GPtrArray *loops, const LoopId *id);
