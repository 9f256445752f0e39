/* `pathprof cc` before rustc, which reads the same counts by line as Clang. */
#pragma once

#include "compiler/cc/options.h"
#include "compiler/cc/rustc_call.h"

/* As cc_run(), for words that have a rustc_position(). */
int rustc_run(const CcOptions *options, char **words);
