/* The question that every method answers, and its answer. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_PATH_LENGTH = 64,
    MAX_TOP_PATHS = 100000,
};

typedef enum {
    SCOPE_PROGRAM,
    SCOPE_FUNCTION, /* a path stays in one activation of one function, and steps over its calls */
} Scope;

static inline const char *scope_name(Scope scope)
{
    return scope == SCOPE_FUNCTION ? "function" : "program";
}

typedef struct {
    uint32_t length; /* in edges, 1 to MAX_PATH_LENGTH */
    uint32_t top;    /* 1 to MAX_TOP_PATHS */
    Scope scope;
    /* NULL, or a flag for each transfer. Paths have only `allowed` edges, and a `wanted` one. */
    const uint8_t *allowed, *wanted;
    /*
     * NULL, or a flag for each transfer that jumps to another function. In function scope it ends
     * the activation and begins a new one, as a return and a call would; it is in neither's paths.
     */
    const uint8_t *tail_calls;
} PathQuery;

typedef struct {
    double count;
    double error;                    /* the standard error of count; 0 if exact */
    uint32_t edges[MAX_PATH_LENGTH]; /* indices into the profile's transfers */
} HotPath;

typedef struct {
    GArray *paths; /* HotPath, hottest first */
    double total;  /* the count of all paths in the scope: a share is count / total */
    /* The rest is for estimates. */
    uint64_t samples; /* how many they rest on */
    bool too_few;     /* the errors are too large for the order to mean much */
    bool cut_short;   /* the search reached its limit, so hotter paths may be missing */
} HotPaths;

static inline void hot_paths_clear(HotPaths *result)
{
    g_clear_pointer(&result->paths, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HotPaths, hot_paths_clear)
