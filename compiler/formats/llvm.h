/* LLVM's sample profile, for -fprofile-sample-use. */
#pragma once

#include "compiler/profile/module_profile.h"

/* How Clang looks up a name such as `work.avx2.0`. */
typedef enum {
    LLVM_CUT_NAMES,   /* up to its first dot, which is the default */
    LLVM_WHOLE_NAMES, /* as `pathprof cc` has it do */
} LlvmLookup;

/* Clang reads the counts before it splits a coroutine, so they must all have the one name. */
void llvm_join_coroutines(ModuleProfile *profile);

typedef struct {
    LlvmLookup lookup;
    bool by_probe; /* or by line */
    bool is_text;  /* which Clang loads whole */
    bool drops_contexts;
} LlvmForm;

/* Whether nearly all the code that Clang built has pseudo-probes. */
bool llvm_prefers_probes(const ModuleProfile *profile);

GBytes *llvm_write_as(const ModuleProfile *profile, LlvmForm form, GError **error);

/* By probe if that is preferred. Cut names are for users, and so are written as text. */
GBytes *llvm_write(const ModuleProfile *profile, LlvmLookup lookup, GError **error);
