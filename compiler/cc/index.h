/*
 * Which functions a profile has from which source files. Each run of the compiler looks up only
 * what concerns its own source, so its time does not grow with the profile.
 */
#pragma once

#include "compiler/profile/module_profile.h"

/* A function in one module. The strings are never NULL. */
typedef struct {
    const char *name;       /* the linkage name */
    const char *identifier; /* as identifier_of() gives it */
    const char *file;       /* where it is defined */
    const char *unit;       /* that was compiled; "" for a function that was inlined */
    double share;           /* of the profile's weight, without the other entries inlined into it */
    double module_share;    /* the same, of its module's weight */
    unsigned module;
    GccVersions marked_by; /* its module's */
    bool has_namesake;     /* another function with code of its own has the same name */
    Producer producer;     /* not known of an inlined one */
} IndexEntry;

typedef struct {
    const char *program; /* the path of the heaviest module */
    unsigned modules, functions;
    GccVersions marked_by; /* any of them */
    bool has_probes, has_counts, has_loops, mixes_weightings;
    /* private */
    GBytes *text;
    GHashTable *answers;
} ProfileIndex;

/* Of aligned modules. */
GBytes *profile_index_write(const GPtrArray *modules);

/* Takes the text, which that function wrote. */
ProfileIndex *profile_index_new(GBytes *text);
void profile_index_free(ProfileIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProfileIndex, profile_index_free)

/*
 * These give IndexEntry, perhaps none, which stay the index's. Of inlined functions there are only
 * those that no header defines. A source is a unit, or any other file that is no header.
 */
const GPtrArray *profile_index_of_source(const ProfileIndex *index, const char *path);
const GPtrArray *profile_index_of_identifier(const ProfileIndex *index, const char *identifier);
const GPtrArray *profile_index_all(const ProfileIndex *index);

/* These give the paths of sources, and the caller frees the array. */
GPtrArray *profile_index_sources_of_stem(const ProfileIndex *index, const char *stem);
GPtrArray *profile_index_heaviest_sources(const ProfileIndex *index); /* a few of each module */
GPtrArray *profile_index_sources_below(const ProfileIndex *index, const char *folder); /* from it */

/* The file's name up to its first dot, because a launcher may hand over a.c as a.i. */
char *stem_of(const char *path);
