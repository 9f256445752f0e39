/* Functions that a linker folded into one, because their code is the same. */
#pragma once

#include "binary/symbols/debug_scope.h"
#include "binary/symbols/symbol_table.h"

/* Its scopes have its own entries of DWARF, and the ranges of the function that was kept. */
typedef struct {
    Scope *unit, *function;
    const char *symbol;
} Twin;

/* A Twin for each other function whose code this is. They last as long as `function` does. */
GArray *twins_of(DebugInfo *info, SymbolTable *symbols, Scope *unit, Scope *function);
