/* Divides a call into one for each source, because a compiler takes one profile for all of them. */
#pragma once

#include "compiler/cc/call.h"
#include "compiler/cc/toolchain.h"

/* Returns the status to exit with. Unless it `must_return`, it may become the compiler instead. */
typedef int (*CallRunner)(const CompilerCall *call, bool must_return, void *context);

/* Compiles each source by itself, then does the rest. Returns the status to exit with. */
int compiler_run_apart(const CompilerCall *call, Compiler compiler, CallRunner run, void *context);
