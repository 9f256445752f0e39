/* The options that Clang gets in the profiled build, and beside its profile in the next. */
#pragma once

#include "compiler/cc/call.h"
#include "compiler/cc/index.h"
#include "compiler/cc/toolchain.h"

void clang_flags_to_mark(GStrvBuilder *flags, const CompilerCall *call, Compiler clang);

/* Unless it `optimizes_sources`, the call is a link that optimizes. */
void clang_flags_to_optimize(GStrvBuilder *flags, const CompilerCall *call, Compiler clang,
                             const ProfileIndex *index, bool optimizes_sources);
