/* Turns a JSON profile into the file that one run of a compiler needs. */
#pragma once

#include "compiler/cc_cache.h"
#include "compiler/cc_call.h"
#include "compiler/gcc_versions.h"

/* Returns a path in the user's cache. `source` is the one file being compiled, or NULL. */
char *profile_for_compiler(const char *json_path, Compiler compiler, const char *source,
                           GError **error);

/* The same for the plugin. `marked_by` is empty if the profiled build had no marks. */
char *profile_for_plugin(const char *json_path, GccVersions *marked_by, GError **error);

/* The same for any other conversion, whose context is `json_path`. */
char *profile_convert(const char *json_path, const char *suffix, CacheMaker make, GError **error);

/* Says so if the program, which was just linked, is not the one that was profiled. */
void profile_check_program(const char *json_path, const char *program);
