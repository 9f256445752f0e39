/* Finds the plugin for one GCC, and builds it on first use. */
#pragma once

#include "compiler/cc/call.h"
#include "compiler/cc/toolchain.h"

/* The absolute path of a file in lib/pathprof, of this installation or build folder. */
char *support_file_path(const char *name, GError **error);

/* Adds the option that loads it, or fails with the cause and the remedy. */
bool plugin_require(GStrvBuilder *flags, const CompilerCall *call, Compiler gcc, GError **error);

/* The same for a run that can do without. If it must, this prints `loss` and the cause. */
bool plugin_add_or_warn(GStrvBuilder *flags, const CompilerCall *call, Compiler gcc,
                        const char *loss);
