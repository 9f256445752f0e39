/* Finds the lines of the instructions that a profile tells of. */
#pragma once

#include "binary/dwarf/source_map.h"
#include "compiler/profile/module_profile.h"

void instruction_places_set(ModuleProfile *profile, const SourceMap *map);
