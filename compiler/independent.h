/* The loops that a profile found parallel, on their way from its JSON to the plugin. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/syntax.h"

struct json_object;

/*
 * A line of text for each: its file's hash, its line and column, and more. `loops` comes from
 * loop_list_read(), and may be NULL. A loop with a clause for an array is left out.
 */
char *independent_list(struct json_object *loops);

typedef struct {
    bool is_hot;
    bool is_safe_to_mark;
    char **variables; /* those of its clauses: it is independent only if they live in registers */
} IndependentLoop;

typedef struct IndependentSet IndependentSet;

/* Of a file of that text; NULL if it cannot be read. It lasts as long as the compiler does. */
IndependentSet *independent_set_load(const char *path);

/* By the place of a loop's test. The file is read, so one that has changed has none. */
const IndependentLoop *independent_set_find(IndependentSet *set, const char *file, Syntax syntax,
                                            uint32_t line, uint32_t column);
