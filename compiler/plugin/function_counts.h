/* Finds each function's counts in the profile, also if it has changed or has another name. */
#pragma once

#include "compiler/plugin/blocks.h"

/* Adds the pass that does so, which the two functions below must follow. */
void install_function_counts(const char *next_pass);

/* In terms of the function's blocks as they are now. */
MarkCounts counts_of_function(tree function);

/* Whether the profile shows a run of it. It may be defined in another file. */
bool was_sampled(tree function);
