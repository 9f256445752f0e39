/*
 * The profile of one module as compilers take it. It is what a JSON profile holds, and every other
 * format is written from it. The counts by address come from the database. The counts by line and
 * by mark are derived from those, with the module's debug information.
 */
#pragma once

#include <stdbool.h>

#include "base/module.h"
#include "compiler/profile/function_instance.h"
#include "compiler/profile/gcc_versions.h"
#include "compiler/profile/hint.h"
#include "compiler/profile/mark_count.h"
#include "estimator/hot_path.h"
#include "estimator/superblock.h"

/* Stands for the end of a branch that lies in another module. */
#define OUTSIDE_MODULE UINT64_MAX

#define LEAST_WEIGHT 1e-6
#define MOST_WEIGHT 1e6
#define WEIGHT_RANGE "from 0.000001 to 1000000"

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

/* One function of the source. Its clones, and its cold and split parts, are added up in it. */
typedef struct {
    FunctionInstance *body;
    const char *unit; /* the source file that was compiled, which tells static namesakes apart */
    bool is_folded;   /* a linker gave it the code, and so the counts, of another function */
    Producer producer;
} ProfiledFunction;

/*
 * Counts by Clang's pseudo-probes. They are trees of FunctionInstance, as counts by line are, in
 * which a probe's id stands for the line, and `bytes` is the sum of an instance's own counts.
 */
typedef struct {
    GArray *functions; /* ProfiledFunction, sorted as those of a ModuleProfile are */
    bool is_in_order;  /* of a Clang that numbers blocks and calls together */
} ProbeCounts;

ProbeCounts *probe_counts_new(void);
void probe_counts_free(ProbeCounts *counts);

typedef struct {
    double count, share, error;
    GArray *edges; /* Transfer, without lengths */
} PathCount;

typedef struct {
    const char *function; /* interned, or NULL */
    uint32_t offset;      /* of the line, from the function's first */
} FunctionLine;

typedef struct {
    InstructionProfile profile;       /* its time is a share of the module's */
    FunctionLine places[HINT_PLACES]; /* its own, and then those of the calls that were inlined */
} PlacedInstruction;

typedef struct {
    Module *module;
    const char *weighting; /* "time" or "count" */
    uint64_t samples;      /* its part of those of the recordings, by the branches observed */
    double weight;         /* by which its counts are yet to be multiplied */
    bool is_exact;         /* every branch was counted, so the samples are whole runs */
    double cpu_seconds;    /* that the sampled processes ran for; 0 if it is not known */
    double scale;          /* the count that one observation stands for, on average */
    GArray *blocks;        /* BlockCount, by address, never overlapping */
    GArray *transfers;     /* TransferCount, by from, to and kind */
    GArray *functions;     /* ProfiledFunction, by name, file, line and unit; empty without debug
                              information */
    GArray *paths;         /* PathCount, hottest first */
    GPtrArray *positions;  /* Location, of the ends of their edges, by address */
    struct json_object *loops; /* as schemas/loops.schema.json has them, or NULL */
    GArray *superblocks;       /* Superblock, the most entered first */
    GArray *mark_counts;       /* MarkCount, sorted; empty unless GCC marked the build */
    GArray *instructions;      /* PlacedInstruction, by address */
    GccVersions marked_by;
    ProbeCounts *probes; /* NULL unless Clang put pseudo-probes in the build */
} ModuleProfile;

ModuleProfile *module_profile_new(void);
void module_profile_free(ModuleProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ModuleProfile, module_profile_free)

/* One without counts. It takes both, and either may be NULL. */
ModuleProfile *module_profile_of_loops(Module *module, struct json_object *loops);

/* An empty array of ModuleProfile, which owns them. */
GPtrArray *module_profiles_new(void);

#define FOR_EACH_PROFILED_FUNCTION(function, profile)                                              \
    for (ProfiledFunction * (function) = (ProfiledFunction *)(profile)->functions->data;           \
         (function) && (function) < &g_array_index((profile)->functions, ProfiledFunction,         \
                                                   (profile)->functions->len);                     \
         (function)++)

/* The bytes of code that ran, each as often as it did. */
double module_profile_total(const ModuleProfile *profile);

/* Multiplies its counts and its scale. What was observed still counts at least 1. */
void module_profile_scale(ModuleProfile *profile, double factor);

/* Sorts the transfers, functions and mark counts, and adds up those that appear twice. */
void module_profile_sort(ModuleProfile *profile);
void profiled_functions_sort(GArray *functions);
void mark_counts_sort(GArray *counts);

/* Takes the functions of `parts`, each of which continues the function of its name, and sorts. */
void module_profile_add_parts(ModuleProfile *profile, ModuleProfile *parts);

/* The first block that holds any of the addresses from `start` to before `end`, or NULL. */
const BlockCount *module_profile_block_in(const ModuleProfile *profile, uint64_t start,
                                          uint64_t end);

#define FOR_EACH_BLOCK(block, profile, first, after)                                               \
    for (const BlockCount *(block) = module_profile_block_in(profile, first, after); block;        \
         (block) = module_profile_block_in(profile, (block)->end, after))

/* The first transfer that begins at or after the address. It may be the end of the array. */
const TransferCount *module_profile_transfer_from(const ModuleProfile *profile, uint64_t address);

#define FOR_EACH_TRANSFER(counted, profile, first, after)                                          \
    for (const TransferCount *(counted) = module_profile_transfer_from(profile, first),            \
                             *counted##_end = module_profile_transfer_from(profile, after);        \
         (counted) < counted##_end; (counted)++)

/* An old profile does not say, but only GCC makes marks. */
Producer module_profile_producer(const ModuleProfile *profile, const ProfiledFunction *function);

/* The part of module_profile_total() that lies in its functions. A folded one repeats the bytes of
 * another. */
double module_profile_bytes_with_lines(const ModuleProfile *profile, bool with_folded);

/* Of the bytes of code that ran, each as often as it did. */
double module_profile_share_without_lines(const ModuleProfile *profile);

/* Fails, with the remedy, if there are no counts by source line. */
bool module_profile_require_functions(const ModuleProfile *profile, GError **error);

/*
 * For formats that know a function only by name: a FunctionInstance for each name, sorted, which
 * the array owns. Copies of one definition are added up. Of namesakes, the hottest is taken.
 */
GPtrArray *module_profile_by_name(const ModuleProfile *profile);

/* Namesakes are different functions of one name, as static ones may be. The set of those names. */
GTree *module_profile_namesakes(const ModuleProfile *profile);
