/* A JSON profile, and its conversions in the user's cache. */
#pragma once

#include "compiler/cc/cache.h"
#include "compiler/cc/remap.h"
#include "compiler/cc/toolchain.h"

typedef struct CachedProfile CachedProfile;

/* Reads nothing until it is needed. The path must outlive it. */
CachedProfile *cached_profile_new(char **names);
void cached_profile_free(CachedProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CachedProfile, cached_profile_free)

const char *cached_profile_path(const CachedProfile *profile);

/* The profile owns it. */
const ProfileIndex *cached_profile_index(CachedProfile *profile, GError **error);

static inline Producer compiler_producer(Compiler compiler)
{
    return compiler.family == COMPILER_GCC ? PRODUCER_GCC : PRODUCER_OTHER;
}

/* These return a path in the user's cache. */
char *cached_profile_by_line(CachedProfile *profile, Compiler compiler, const NameRemap *remap,
                             GError **error);

char *cached_profile_by_mark(CachedProfile *profile, GError **error);

/* Any other conversion, whose context is the profile's path. */
char *cached_profile_convert(CachedProfile *profile, const char *suffix, CacheMaker make,
                             GError **error);
