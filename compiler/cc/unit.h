/* Which of a profile's source files is the one being compiled. */
#pragma once

#include "compiler/cc/definitions.h"
#include "compiler/cc/index.h"

/* The path that `source` has in the profile, which the index owns; NULL if it is not there. */
const char *unit_of_source(const ProfileIndex *index, const char *source,
                           const Definitions *definitions);

/*
 * Where the profile's `unit` is now: the longest ending of its path that exists in the folder of
 * `source` or in one above it, which must lie in `top`. NULL if there is none.
 */
char *unit_near(const char *unit, const char *source, const char *top);

/* The outermost folder above an absolute path that looks like the top of a project, or NULL. */
char *project_of(const char *path);
