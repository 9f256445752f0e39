/* The counts of one function by source line, with the functions that were inlined into it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Every string here is interned (g_intern_string) and never NULL; what is not known is "" or 0. */

enum {
    MAX_CALL_TARGETS = 4096, /* of one line; the coldest are dropped */
};

typedef struct {
    uint32_t line;          /* in the file, or 0 for none: compilers subtract decl_line */
    uint32_t discriminator; /* as DWARF has it, so still encoded if Clang wrote it */
} Position;

typedef struct {
    const char *name;
    uint64_t count;
    bool indirect; /* some of the calls went through a pointer */
} CallTarget;

typedef struct {
    Position position;
    uint64_t count;  /* 0 is code that exists and did not run */
    GArray *targets; /* CallTarget, direct and indirect, hottest first; NULL if none */
} LineCount;

typedef struct {
    const char *name;   /* the linkage name, without the suffix of a clone */
    const char *file;   /* where it is defined */
    uint32_t decl_line; /* of the definition */
    Position call;      /* of an inlined instance: where its caller calls it */
    uint64_t head;      /* how often it was entered */
    uint64_t bytes;     /* of its own code, each as often as it ran */
    GArray *lines;      /* LineCount, by position, each once */
    GPtrArray *inlined; /* Instance, by call and then name, each pair once */
} Instance;

Instance *instance_new(const char *name, const char *file, uint32_t decl_line);
void instance_free(Instance *instance);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Instance, instance_free)

/* These find an entry or add an empty one. A LineCount moves when another is added. */
LineCount *instance_line(Instance *instance, Position position);
Instance *instance_inlined(Instance *instance, Position call, const char *name, const char *file,
                           uint32_t decl_line);

void line_add_target(LineCount *line, CallTarget added);
void line_add_targets(LineCount *line, const LineCount *from);

/* Adds every count of `from`, its head too. */
void instance_add(Instance *instance, const Instance *from);

/* Raises each count to that of `from`, for two pieces of one execution. Calls and bytes add up. */
void instance_cover(Instance *instance, const Instance *from);

/* Multiplies every count. */
void instance_scale(Instance *instance, double factor);

/* The sum of its line counts and those of all that it inlines. */
uint64_t instance_total(const Instance *instance);

static inline uint64_t count_add(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

/* The nearest count. */
static inline uint64_t count_from_weight(double weight)
{
    return weight >= 0x1p64 ? UINT64_MAX : weight > 0 ? (uint64_t)__builtin_round(weight) : 0;
}

static inline uint64_t count_multiply(uint64_t a, uint64_t b)
{
    uint64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}
