/* The profile of one module as compilers take it: what the JSON profile holds, in memory. */
#pragma once

#include <stdbool.h>

#include "base/module.h"
#include "compiler/gcc_versions.h"
#include "compiler/instance.h"
#include "estimator/hot_path.h"
#include "estimator/superblock.h"

/* Stands for the end of a branch that lies in another module. */
#define OUTSIDE_MODULE UINT64_MAX

/* Code that runs straight through. Addresses here are ELF addresses. */
typedef struct {
    uint64_t start, end; /* `end` is the first byte after it */
    uint64_t count;
} BlockCount;

typedef struct {
    Transfer transfer;
    uint64_t count;
    uint64_t mispredicts; /* of that count; 0 where no hardware tells */
} TransferCount;

/* The compiler that built a function, and so numbered its discriminators. */
typedef enum {
    PRODUCER_GCC,
    PRODUCER_OTHER, /* taken for Clang */
    PRODUCER_UNKNOWN,
} Producer;

extern const char *const producer_names[PRODUCER_UNKNOWN];

/* One function of the source. Its clones, and its cold and split parts, are added up in it. */
typedef struct {
    Instance *body;
    const char *unit; /* the source file that was compiled, which tells static namesakes apart */
    bool is_folded;   /* a linker gave it the code, and so the counts, of another function */
    Producer producer;
} Function;

typedef struct {
    double count, share, error;
    GArray *edges; /* Transfer, without lengths */
} PathCount;

typedef struct {
    Module *module;
    const char *weighting; /* "time" or "count" */
    uint64_t samples;
    double scale;      /* the count that one observation stands for, on average */
    GArray *blocks;    /* BlockCount, by address, never overlapping */
    GArray *transfers; /* TransferCount, by from, to and kind */
    GArray *functions; /* Function, by name, file, line and unit; empty without debug information */
    GArray *paths;     /* PathCount, hottest first */
    GPtrArray *positions;      /* Location, of the ends of their edges, by address */
    struct json_object *loops; /* as schemas/loops.schema.json has them, or NULL */
    GArray *superblocks;       /* Superblock, the most entered first */
    GArray *facts;             /* MarkFact, sorted; empty unless GCC marked the build */
    GccVersions marked_by;
} Feedback;

Feedback *feedback_new(void);
void feedback_free(Feedback *feedback);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Feedback, feedback_free)

/* Puts the transfers and functions in order, and adds up those that appear twice. */
void feedback_sort(Feedback *feedback);

/* Takes the functions of `parts`, each of which continues the function of its name, and sorts. */
void feedback_add_parts(Feedback *feedback, Feedback *parts);

/* The index of the first block that ends after the address, which may be their number. */
guint feedback_block_from(const Feedback *feedback, uint64_t address);

/* The same for the first transfer that begins at or after it. */
guint feedback_transfer_from(const Feedback *feedback, uint64_t address);

/* An old profile does not say, but only GCC makes marks. */
Producer feedback_producer(const Feedback *feedback, const Function *function);

/* Of the bytes of code that ran, each as often as it did. */
double feedback_share_without_lines(const Feedback *feedback);

/* Fails, with the remedy, if there are no counts by source line. */
bool feedback_require_functions(const Feedback *feedback, GError **error);

/*
 * For formats that know a function only by name: an Instance for each name, sorted, which the array
 * owns. Copies of one definition are added up. Of different functions with one name, the hottest
 * is taken. `clashes`, if not NULL, gets those names.
 */
GPtrArray *feedback_by_name(const Feedback *feedback, GPtrArray *clashes);
