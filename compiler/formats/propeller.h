/* The layout that Clang reads with -fbasic-block-sections=list=FILE. */
#pragma once

#include "binary/llvm_blocks.h"
#include "compiler/feedback.h"

/* `map` has the functions that ran. */
GBytes *propeller_write(const Feedback *feedback, const LlvmBlocks *map, GError **error);
