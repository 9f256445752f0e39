/* The options that each compiler needs. docs/speedups.md measures them. */
#pragma once

#include "compiler/cc/cached_profile.h"

/* With this option GCC's status tells its own crash from an error in the source. */
#define GCC_REPORTS_CRASHES "-pass-exit-codes"
#define PLUGIN_MARKS "-fplugin-arg-pathprof-mark"

/* For the build that will be profiled. They leave its code as it is. */
GStrv flags_to_mark(const CompilerCall *call, Compiler compiler);

/* Whether the call optimizes sources, or may do so as it links. */
bool flags_take_counts(const CompilerCall *call, Compiler compiler);

/* For the build that uses the profile. */
GStrv flags_to_optimize(const CompilerCall *call, Compiler compiler, CachedProfile *profile,
                        GError **error);

/* Whether one set of those cannot serve both a source and the rest of the call. */
bool sources_need_own_flags(const CompilerCall *call, Compiler compiler, CachedProfile *profile);

/* Adds what keeps Clang's conditional moves, if each of the sources has a coin toss; in a link, if
 * any has. */
bool flags_keep_moves(GStrvBuilder *flags, const CompilerCall *call, CachedProfile *profile,
                      GError **error);
