/* From counts by address to counts by source line. */
#pragma once

#include "binary/dwarf/source_map.h"
#include "compiler/profile/module_profile.h"

/* For a call target that has no name in this module. It keeps the shares of the others true. */
#define UNNAMED_TARGET "[unnamed]"

/* Replaces the functions with those of `map`, counted by the blocks and transfers. */
void line_counts_set(ModuleProfile *profile, const SourceMap *map);
