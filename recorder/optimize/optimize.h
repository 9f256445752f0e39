/* `pathprof optimize`: profiles a program, tries ways to build it, and keeps those that pay. */
#pragma once

#include "base/trial/verifier.h"

#define DEFAULT_RECIPE_FOLDER "pathprof-optimized"

/* Prints its table, and leaves the folder `name` in the user's. It takes over the signals. */
bool optimize_run(const VerifierOptions *options, const char *name, GError **error);
