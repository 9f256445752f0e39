/* The options for a build that `pathprof deps` can run. */
#pragma once

#include "compiler/cc/call.h"
#include "compiler/cc/toolchain.h"

GStrv flags_for_dependences(const CompilerCall *call, Compiler compiler, GError **error);
