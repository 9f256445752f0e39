/* Has a compilation leave word in its object of what it was given, for `pathprof check`. */
#pragma once

#include "compiler/cc/cached_profile.h"

/*
 * For a call that takes counts. `sources` holds the SourceMatch of each of its own. The plugin
 * applies the counts if they are `by_blocks`.
 */
bool receipt_add_flags(GStrvBuilder *flags, const CompilerCall *call, Compiler compiler,
                       CachedProfile *profile, const GArray *sources, bool by_blocks,
                       GError **error);

/* For a call of rustc that links a program or a shared library. */
bool receipt_add_rustc_flags(GStrvBuilder *flags, CachedProfile *profile, GError **error);
