/*
 * Carries the loops that a profile found parallel from its JSON to the plugin. `pathprof cc` writes
 * a list into its cache once, and each run of the compiler looks its loops up there.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/syntax.h"

struct json_object;
struct _GBytes;

/* Sorted lines, one for each loop, parallel or not. `loops` are a profile's, or NULL. */
struct _GBytes *independent_list(struct json_object *loops);

typedef struct {
    bool is_independent, is_hot;
    bool allows_ivdep; /* GCC may treat it as if it had `#pragma GCC ivdep` */
    char **variables;  /* those of its clauses: it is independent only if they live in registers */
} IndependentLoop;

typedef struct IndependentSet IndependentSet;

/* Loads a file that holds such a list; NULL if it cannot be read. It is never freed. */
IndependentSet *independent_set_load(const char *path);

/* The loop whose test has this place; NULL if it is not independent, or its file has changed. */
const IndependentLoop *independent_set_find(IndependentSet *set, const char *file, Syntax syntax,
                                            uint32_t line, uint32_t column);
