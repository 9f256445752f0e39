/* The options that Clang gets in the profiled build, and beside its profile in the next. */
#pragma once

#include "compiler/cc/remap.h"
#include "compiler/cc/toolchain.h"
#include "compiler/formats/llvm.h"

void clang_flags_to_mark(GStrvBuilder *flags, const CompilerCall *call, Compiler clang);

/* Unless it `optimizes_sources`, the call is a link that optimizes. */
void clang_flags_to_optimize(GStrvBuilder *flags, const CompilerCall *call, Compiler clang,
                             const ProfileIndex *index, bool optimizes_sources);

/* The options of that LLVM which go with every profile, whatever the language. */
GStrv llvm_options_of(unsigned version);

/* The form of the profile that serves this Clang best. */
LlvmForm clang_form(const ModuleProfile *profile, Compiler clang, const NameRemap *remap);

/* For the sources if it `compiles` them, and for a link that optimizes. The user's own value wins.
 */
void clang_flags_add_llvm_option(GStrvBuilder *flags, const CompilerCall *call, bool compiles,
                                 const char *option);
