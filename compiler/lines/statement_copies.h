/* Counts of statements that GCC copied, as it does to unroll loops and to form superblocks. */
#pragma once

#include "binary/dwarf/source_map.h"
#include "compiler/profile/module_profile.h"

/*
 * Raises each line, and the head of each inlined call, to the sum of its copies. `instances` has
 * the FunctionInstance of each scope, with its lines.
 */
void statement_copies_count(const ModuleProfile *profile, const SourceMap *map,
                            FunctionInstance **instances);
