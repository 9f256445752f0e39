/*
 * The file from which the GCC plugin reads block counts: a sorted array of MarkCount, after one
 * whose `count` is the highest count by mark, and whose `function` is the sum of those of blocks.
 * It only ever lies in the cache of the pathprof that wrote it.
 */
#pragma once

#include "compiler/profile/module_profile.h"

GBytes *plugin_counts_write(const ModuleProfile *profile);

/* For -fplugin-arg-pathprof-hints: see compiler/profile/hint.h. It may be empty. */
GBytes *plugin_hints_write(const ModuleProfile *profile);
