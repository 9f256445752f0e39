/* The layout that Clang reads with -fbasic-block-sections=list=FILE. */
#pragma once

#include "binary/marks/llvm_blocks.h"
#include "compiler/profile/module_profile.h"

/* `map` has the functions that ran. */
GBytes *propeller_write(const ModuleProfile *profile, const LlvmBlocks *map, GError **error);
