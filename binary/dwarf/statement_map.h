/* Finds the inlined call to which each statement in GCC's line table belongs. */
#pragma once

#include "binary/dwarf/debug_scope.h"
#include "binary/dwarf/source_map.h"
#include "binary/elf/symbol_table.h"

/* One function that is being added to a SourceMap. */
typedef struct {
    SourceMap *map;
    DebugInfo *info;
    SymbolTable *symbols;
    Scope *unit, *function;
    const LineTable *lines;
    uint32_t decl_line, gcc_version;
    bool is_folded;
    GHashTable *indices; /* from a Scope to its index in the map */
} Mapper;

static inline uint32_t mapper_index_of(const Mapper *mapper, const Scope *scope)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(mapper->indices, scope));
}

/* The innermost. */
static inline const Scope *mapper_scope_at(const Mapper *mapper, uint64_t address)
{
    const ScopeIndex *inlined = &mapper->function->inner;
    const AddressRange *range = range_map_find(inlined->ranges, address);
    return range ? inlined->scopes->pdata[range->value] : mapper->function;
}

/* The index of the file's name in the map. `file` may be NULL. */
uint32_t mapper_file(const Mapper *mapper, Dwarf_Die *unit, const char *file);

/* Adds the statements in one range of the function, whose scopes are in the map. */
void statement_map_add(const Mapper *mapper, uint64_t start, uint64_t end);
