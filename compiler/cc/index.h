/*
 * Which functions a profile has from which source files. Each run of the compiler reads this small
 * file, so that it need not parse the JSON profile.
 */
#pragma once

#include "compiler/profile/module_profile.h"

/* The strings are never NULL. */
typedef struct {
    const char *name;       /* the linkage name */
    const char *identifier; /* as identifier_of() gives it */
    const char *file;       /* where it is defined */
    const char *unit;       /* that was compiled; "" for a function that was inlined */
    double share;           /* of the profile's weight, without the other entries inlined into it */
    bool has_namesake;      /* another function with code of its own has the same name */
    Producer producer;      /* not known of an inlined one */
} IndexEntry;

typedef struct {
    char *text;
    const char *program; /* the path of the profiled one */
    GccVersions marked_by;
    bool has_probes;
    GArray *entries;     /* IndexEntry. Of inlined functions, only those that no header defines */
    GHashTable *sources; /* from each file that is no header, to a GPtrArray of its IndexEntry */
} ProfileIndex;

GBytes *profile_index_write(const ModuleProfile *profile);

/* Takes the text, which that function wrote. */
ProfileIndex *profile_index_new(char *text);
void profile_index_free(ProfileIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProfileIndex, profile_index_free)

#define FOR_EACH_PROFILED_SOURCE(path, index)                                                      \
    GHashTableIter path##_iterator;                                                                \
    g_hash_table_iter_init(&path##_iterator, (index)->sources);                                    \
    for (const char *(path); g_hash_table_iter_next(&path##_iterator, (void **)&(path), NULL);)

/* The file's name up to its first dot, because a launcher may hand over a.c as a.i. */
char *stem_of(const char *path);
