/* Hands over to the compiler. */
#pragma once

#include "compiler/cc/call.h"

/* Runs the call with `flags` added, and returns the status to exit with, if it returns at all. */
int compiler_run(const CompilerCall *call, char **flags, bool must_return);
