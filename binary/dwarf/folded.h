/* Functions that a linker folded into one, because their code is the same. */
#pragma once

#include "binary/dwarf/debug_scope.h"
#include "binary/elf/symbol_table.h"

/* A folded function has its own entries of DWARF, and the ranges of the one that was kept. */
typedef struct {
    Scope *unit, *function;
    const char *symbol;
} FunctionEntry;

/* The FunctionEntry of each other function whose code this is. They last as long as `function`
 * does. */
GArray *folded_functions(DebugInfo *info, SymbolTable *symbols, Scope *unit, Scope *function);
