/* The part of `cc --profile` that is about loops. */
#pragma once

#include "compiler/cc/cached_profile.h"

/* All its flags. The profile may also be the output of `loops --json`, which has no counts. */
GStrv flags_with_loops(const CompilerCall *call, Compiler compiler, CachedProfile *profile,
                       bool trusts, GError **error);
