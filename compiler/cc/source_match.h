/* Finds which of a profile's source files is the one being compiled. */
#pragma once

#include "compiler/cc/definitions.h"
#include "compiler/cc/index.h"

typedef struct {
    const char *given;        /* as on the command line */
    char *path;               /* absolute */
    Definitions *definitions; /* may be NULL */
    const char *unit;         /* its path in the profile, which is interned; or NULL */
    GPtrArray *entries; /* IndexEntry: those of the unit, and then any others of its identifiers */
} SourceMatch;

SourceMatch source_match(const ProfileIndex *index, const char *source);
void source_match_clear(SourceMatch *match);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SourceMatch, source_match_clear)

/*
 * Where the profile's `unit` is now: the longest ending of its path that exists in the folder of
 * the absolute `source` or in one above it, which must lie in `top`. NULL if there is none.
 */
char *source_find_near(const char *unit, const char *source, const char *top);

/* The outermost folder above an absolute path that looks like the top of a project, or NULL. */
char *source_project_of(const char *path);
