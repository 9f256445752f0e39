/*
 * The counts of one function by source line, as a tree: each inlined call is an instance of its own
 * below its caller. GCC's AutoFDO calls this a function_instance, and LLVM FunctionSamples.
 *
 * Every string here is interned (g_intern_string) and never NULL. What is not known is "" or 0.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_CALL_TARGETS = 4096, /* of one line; the coldest are dropped */
};

typedef struct {
    uint32_t line;          /* in the file, or 0 for none: compilers subtract decl_line */
    uint32_t discriminator; /* as DWARF has it, so still encoded if Clang wrote it */
} LineLocation;

typedef struct {
    const char *name;
    uint64_t count;
    bool indirect; /* some of the calls went through a pointer */
} CallTarget;

typedef struct {
    LineLocation location;
    uint64_t count;  /* 0 is code that exists and did not run */
    GArray *targets; /* CallTarget, direct and indirect, hottest first; NULL if none */
} LineCount;

typedef struct {
    const char *name;   /* the linkage name, without the suffix of a clone */
    const char *file;   /* where it is defined */
    uint32_t decl_line; /* of the definition */
    LineLocation call;  /* of an inlined instance: where its caller calls it */
    uint64_t head;      /* how often it was entered */
    uint64_t bytes;     /* of its own code, each as often as it ran */
    uint64_t checksum;  /* of its flow graph, if the lines are Clang's pseudo-probes */
    bool is_context;    /* a call that was not inlined: its function has these counts too */
    GArray *lines;      /* LineCount, by location, each once */
    GPtrArray *inlined; /* FunctionInstance, by call and then name, each pair once */
} FunctionInstance;

FunctionInstance *instance_new(const char *name, const char *file, uint32_t decl_line);
FunctionInstance *instance_copy(const FunctionInstance *from);
void instance_free(FunctionInstance *instance);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FunctionInstance, instance_free)

static inline bool instance_same_definition(const FunctionInstance *a, const FunctionInstance *b)
{
    return a->name == b->name && a->file == b->file && a->decl_line == b->decl_line;
}

/* These find an entry or add an empty one. A LineCount moves when another is added. */
LineCount *instance_line(FunctionInstance *instance, LineLocation location);
FunctionInstance *instance_inlined(FunctionInstance *instance, LineLocation call, const char *name,
                                   const char *file, uint32_t decl_line);

void line_add_target(LineCount *line, CallTarget added);
void line_add_targets(LineCount *line, const LineCount *from);

typedef enum {
    JOIN_SUM, /* for copies of some code, of which each execution runs one */
    JOIN_MAX, /* for pieces of some code, which one execution runs one after another */
} CountJoin;

/* Joins the head and each line with those of `from`. Call targets and bytes always add up. */
void instance_merge(FunctionInstance *instance, const FunctionInstance *from, CountJoin join);

/* Where a line or a call of `instance` belongs. It may set a multiplier for the line's count. */
typedef LineLocation (*LocationMap)(const FunctionInstance *instance, LineLocation location,
                                    uint32_t *multiplier);

/*
 * Moves every line and inlined call in the tree, and joins those that meet. Pointers to inlined
 * instances stay valid unless two of them meet.
 */
void instance_relocate(FunctionInstance *instance, LocationMap map, CountJoin join);

/* Multiplies every count. */
void instance_scale(FunctionInstance *instance, double factor);

/* The same, but what was observed still counts at least 1. */
void instance_weigh(FunctionInstance *instance, double factor);

/* The sum of its line counts and those of all that it inlines. */
uint64_t instance_total(const FunctionInstance *instance);

/* Counts saturate instead of wrapping round. */
static inline uint64_t count_add(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

static inline uint64_t count_from_weight(double weight)
{
    return weight >= 0x1p64 ? UINT64_MAX : weight > 0 ? (uint64_t)__builtin_round(weight) : 0;
}

/* A count that is above 0 stays so. */
static inline void count_weigh(uint64_t *count, double factor)
{
    *count = MAX(count_from_weight((double)*count * factor), *count > 0);
}

static inline uint64_t count_multiply(uint64_t a, uint64_t b)
{
    uint64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}
