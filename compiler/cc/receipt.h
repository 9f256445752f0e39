/* Has a compilation leave word in its object of what it was given, for `pathprof check`. */
#pragma once

#include "compiler/cc/cached_profile.h"

/* For a call that takes counts. The plugin applies them if they are `by_blocks`. */
bool receipt_add_flags(GStrvBuilder *flags, const CompilerCall *call, Compiler compiler,
                       CachedProfile *profile, bool by_blocks, GError **error);

/* For a call of rustc that links a program or a shared library. */
bool receipt_add_rustc_flags(GStrvBuilder *flags, CachedProfile *profile, GError **error);
