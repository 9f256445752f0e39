/* The stubs of the procedure linkage table, and the functions that they lead to. */
#pragma once

#include "binary/elf/symbol_table.h"

typedef struct Plt Plt;

Plt *plt_new(Elf *elf);
void plt_free(Plt *plt);

/* The stub's start and its function's name, or "". `symbols` name indirect functions. */
bool plt_find(Plt *plt, uint64_t address, SymbolTable *symbols, Symbol *stub);
