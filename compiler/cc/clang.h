/* What Clang needs in order to find a function's counts. */
#pragma once

#include "compiler/cc/call.h"
#include "compiler/cc/identify.h"

/* The options for a run that compiles sources with a profile, but for the one that names it. */
void clang_add_profile_flags(GStrvBuilder *flags, const CompilerCall *call, Compiler clang);

/* What this call appends to the names of the source's static functions, or "". */
char *clang_unique_suffix(const CompilerCall *call, const char *source);
