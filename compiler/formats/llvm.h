/* The text form of LLVM's sample profile, for -fprofile-sample-use. */
#pragma once

#include "compiler/profile/module_profile.h"

/* How Clang looks up a name such as `work.avx2.0`. */
typedef enum {
    LLVM_CUT_NAMES,   /* up to its first dot, which is the default */
    LLVM_WHOLE_NAMES, /* as `pathprof cc` has it do */
} LlvmLookup;

/* Clang reads the counts before it splits a coroutine, so they must all have the one name. */
void llvm_join_coroutines(ModuleProfile *profile);

GBytes *llvm_write(const ModuleProfile *profile, LlvmLookup lookup, GError **error);
