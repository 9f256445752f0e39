/* Describes whole functions for a SourceMap. */
#pragma once

#include "binary/dwarf/debug_info.h"
#include "binary/dwarf/source_map.h"
#include "binary/elf/symbol_table.h"

/*
 * Adds the function that holds the address, unless its entry is in `mapped`, to which it is added.
 * `info` and `symbols` may be NULL. Fails as debug_info_find() does.
 */
bool function_map_add(SourceMap *map, GHashTable *mapped, DebugInfo *info, SymbolTable *symbols,
                      uint64_t address, GError **error);
