/* Runs a compiler for pathprof's own purposes, apart from the user's build. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/spawn.h"

/* Its messages are in English. Fails only if the program cannot be started. */
bool tool_run(const char *const *words, SpawnResult *result, GError **error);

/* The same for a question whose answer lasts until the compiler or `input`, if not NULL, changes.
 */
bool tool_ask(const char *const *words, const char *input, SpawnResult *result, GError **error);

bool tool_succeeds(const char *const *words);

/* Whether this process is part of such a run, because the compiler is a wrapper that calls us. */
bool is_inside_tool(void);
