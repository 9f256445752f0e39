/*
 * What a profile says of GCC's own blocks. The plugin maps a file that is an array of these, in
 * the order of their members, and so needs no time for the functions of other source files.
 */
#pragma once

#include <stdbool.h>

#include "binary/block_mark.h"

enum {
    /* The count of one observation in that file. GCC rounds counts each time that it scales them.
     */
    OBSERVATION = 1024,
};

typedef enum {
    FACT_BLOCK,   /* block `from` has a mark, and that ran `count` times, perhaps 0 */
    FACT_PASSAGE, /* the next mark after that of block `from` was that of block `to` */
    FACT_CALL,    /* indirect call `from` led to the function whose name has the hash `to` */
    FACT_STEP,    /* superblock `from` was followed as far as its step `to`, which is `block` */
    FACT_KINDS,
    /* Only in that file, as its first: the highest count. `function` holds its GccVersions. */
    FACT_PEAK,
} FactKind;

typedef struct {
    FunctionKey function;
    uint32_t kind; /* a FactKind */
    uint32_t from, to, block;
    uint64_t count;
} MarkFact;

typedef struct {
    const MarkFact *begin, *end;
} FactRange;

/* These take sorted facts, the second those of one function. */
FactRange facts_of_functions(FactRange facts, FunctionKey lowest, FunctionKey highest);
FactRange facts_of_kind(FactRange facts, FactKind kind);

/* The first of the facts, and those after it that have the same `from`. */
FactRange facts_first_group(FactRange facts);

#define FOR_EACH_GROUP(group, facts)                                                               \
    for (FactRange group = facts_first_group(facts); (group).begin < (facts).end;                  \
         (group) = facts_first_group((FactRange){(group).end, (facts).end}))

bool facts_show_a_run(FactRange facts);
