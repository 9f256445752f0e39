/* The sum of some JSON profiles, and its conversions in the user's cache. */
#pragma once

#include "compiler/cc/cache.h"
#include "compiler/cc/remap.h"
#include "compiler/cc/toolchain.h"

typedef struct CachedProfile CachedProfile;

/* Reads nothing until it is needed. The names are as profile_files_list() takes them, and must
 * outlive it. */
CachedProfile *cached_profile_new(char **names);
void cached_profile_free(CachedProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CachedProfile, cached_profile_free)

/* For messages. */
const char *cached_profile_path(const CachedProfile *profile);

/* The profile owns it. */
const ProfileIndex *cached_profile_index(CachedProfile *profile, GError **error);

static inline Producer compiler_producer(Compiler compiler)
{
    return compiler.family == COMPILER_GCC ? PRODUCER_GCC : PRODUCER_OTHER;
}

/* Each version of GCC has other blocks, so only counts by line carry over to another. */
static inline bool compiler_has_marks(Compiler compiler, GccVersions marked_by)
{
    return compiler.family == COMPILER_GCC && marked_by & gcc_versions_of(compiler.version);
}

/* Makes at once what this compiler will need, so that only one run of a build parses the JSON. */
bool cached_profile_prepare(CachedProfile *profile, Compiler compiler, GError **error);

/* These return a path in the user's cache. */
char *cached_profile_by_line(CachedProfile *profile, Compiler compiler, const NameRemap *remap,
                             GError **error);

/* The same for one source. Of a large profile it holds only that source's part. */
char *cached_profile_part_by_line(CachedProfile *profile, Compiler compiler, const NameRemap *remap,
                                  const SourceMatch *source, GError **error);

char *cached_profile_by_mark(CachedProfile *profile, GError **error);

char *cached_profile_hints(CachedProfile *profile, GError **error);

/* As coin_tosses_list_units() gives them. */
char *cached_profile_coin_tosses(CachedProfile *profile, GError **error);

char *cached_profile_loops(CachedProfile *profile, GError **error);

/* Any other conversion. Its context is the GArray of ProfileFile. */
char *cached_profile_derive(CachedProfile *profile, const char *suffix, CacheMaker make,
                            GError **error);

/* A file that lasts as long as the conversions. NULL if it is missing, and `make` gives NULL. */
char *cached_profile_note(CachedProfile *profile, const char *suffix, CacheMaker make,
                          void *context);
