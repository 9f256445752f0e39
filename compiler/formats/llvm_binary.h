/* LLVM's extensible binary form of a sample profile, of which Clang loads only what it compiles. */
#pragma once

#include "compiler/profile/function_instance.h"

enum {
    LLVM_DUPLICATED_INTO_BASE = 4, /* the attribute of a context */
};

/* `functions` are FunctionInstance with LLVM's keys and counts, and `bytes` as their totals. */
GBytes *llvm_binary_write(const GPtrArray *functions, bool by_probe);

/* Both were written by that function. Clang takes what is hot from the summary. */
GBytes *llvm_binary_take_summary(GBytes *part, GBytes *whole);
