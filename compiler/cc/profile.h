/* Turns a JSON profile into the files that runs of a compiler need. */
#pragma once

#include "compiler/cc/cache.h"
#include "compiler/cc/call.h"
#include "compiler/cc/identify.h"
#include "compiler/cc/view.h"

typedef struct CachedProfile CachedProfile;

/* Reads nothing until it is needed. The path must outlive it. */
CachedProfile *profile_open(const char *json_path);
void profile_close(CachedProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CachedProfile, profile_close)

const char *profile_path(const CachedProfile *profile);

/* The profile owns it. */
const ProfileIndex *profile_index(CachedProfile *profile, GError **error);

static inline Producer producer_of(Compiler compiler)
{
    return compiler.family == COMPILER_GCC ? PRODUCER_GCC : PRODUCER_OTHER;
}

/* These return a path in the user's cache. */
char *profile_for_compiler(CachedProfile *profile, Compiler compiler, const ProfileView *view,
                           GError **error);

/* `marked_by` is empty if the profiled build had no marks. */
char *profile_for_plugin(CachedProfile *profile, GccVersions *marked_by, GError **error);

/* Any other conversion, whose context is the profile's path. */
char *profile_convert(CachedProfile *profile, const char *suffix, CacheMaker make, GError **error);
