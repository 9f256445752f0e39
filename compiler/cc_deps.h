/* The options for a build that `pathprof deps` can run. */
#pragma once

#include "compiler/cc_call.h"
#include "compiler/cc_identify.h"

GStrv flags_for_dependences(const CompilerCall *call, Compiler compiler, GError **error);
