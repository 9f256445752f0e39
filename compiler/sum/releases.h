/*
 * Two releases of a program spell one function differently: their trees may lie at different paths,
 * and edits move it to another line. This gives it one spelling, so that its counts can add up.
 */
#pragma once

#include "compiler/profile/module_profile.h"

/* The tree of one module's sources, and the one that stands for all releases. Both may be NULL. */
typedef struct {
    const char *from, *to;
} TreeMove;

/* Interned, like `path`. */
const char *tree_move_path(TreeMove move, const char *path);

/* The base name, the same for libshop.so.1.2 and libshop.so.2. The caller frees it. */
char *name_without_version(const char *path);

/* A TreeMove for each ModuleProfile. The caller frees the array. */
TreeMove *releases_find_moves(const GPtrArray *modules);

/* Moves the paths, and gives each function the first line that it has in the earliest module. */
void releases_align(GPtrArray *modules, const TreeMove *moves);
