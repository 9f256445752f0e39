/*
 * A recipe is one way to build the user's program. It is a folder, whose `bin` holds a wrapper
 * under the name of each compiler, and a line for the shell, which has that put first in PATH. So
 * it serves any build system, and what is timed is the very line that the user gets.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define RECIPE_PROFILE "profile.json"
#define RECIPE_USED "used" /* a marked build makes this file if it optimizes */
#define RECIPE_ORDER "order.ld"
#define RECIPE_BOLT_PROFILE "bolt.fdata"

typedef enum {
    STEP_PROFILE,
    STEP_PREFETCH,
    STEP_BRANCH_FREE,
    STEP_LTO,
    STEP_ORDER,
    STEP_BOLT,
    STEP_COUNT,
} OptimizeStep;

typedef struct {
    const char *name;       /* of its folder, in the user's */
    const char *build;      /* the user's command */
    const char *pathprof;   /* this program's path */
    bool takes[STEP_COUNT]; /* with none, the build is marked */
    bool is_for_gcc;
    const char *bolt;   /* the name of that program */
    const char *module; /* that BOLT is to rewrite, below the user's folder; NULL to leave it */
} Recipe;

/* Writes the wrappers in `folder`, and copies there from `files` those that the recipe reads. */
bool recipe_write(const Recipe *recipe, const char *folder, const char *files, GError **error);

/* To be run in the user's folder. The caller frees it. */
char *recipe_line(const Recipe *recipe);

/* Whether the path is free, or holds an earlier recipe that may be replaced. */
bool recipe_may_replace(const char *folder);

/* The name of the newest BOLT in PATH, or NULL. The caller frees it. */
char *recipe_find_bolt(void);
