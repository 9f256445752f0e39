/* From counts by address to counts by source line. */
#pragma once

#include "binary/dwarf/source_map.h"
#include "compiler/profile/module_profile.h"

/* Replaces the functions with those of `map`, counted by the blocks and transfers. */
void line_counts_set(ModuleProfile *profile, const SourceMap *map);
