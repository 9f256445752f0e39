/* The functions that an ELF symbol table names. */
#pragma once

#include <stdbool.h>

#include "binary/elf/elf_file.h"

enum {
    MAX_FOLDED = 256, /* that get the counts of one function that they were folded into */
};

typedef struct SymbolTable SymbolTable;

typedef struct {
    const char *name; /* as the file has it */
    uint64_t start, size;
} Symbol;

/* `type` is SHT_SYMTAB or SHT_DYNSYM. NULL if `elf` is NULL or has no such table. */
SymbolTable *symbol_table_new(Elf *elf, uint32_t type);
void symbol_table_free(SymbolTable *table);
size_t symbol_table_bytes(const SymbolTable *table);

/*
 * The function that covers the address; one of no size covers only its first byte. For a `.cold`
 * part it is the function that the part was split from. `table` may be NULL.
 */
bool symbol_table_find(SymbolTable *table, uint64_t address, Symbol *symbol);

/*
 * The names of all functions that begin at the address and are as long. `table` may be NULL.
 * `files`, if not NULL, gets for each the name of its source file, or "" unless it is static.
 */
GPtrArray *symbol_table_aliases(const SymbolTable *table, uint64_t address, GPtrArray *files);

/* Steps through all functions and their parts. `*at` begins at 0. `table` may be NULL. */
bool symbol_table_next(const SymbolTable *table, uint32_t *at, Symbol *symbol);
