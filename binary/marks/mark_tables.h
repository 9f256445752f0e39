/* Gives each function the marks that are its own, whatever shares its code or its name. */
#pragma once

#include "binary/elf/symbol_table.h"

/*
 * `records` are those of the section, at any alignment. Appends the tables of the functions that
 * begin at the entries, which are in rising order, and then records of signatures.
 */
void mark_tables_read(const void *records, size_t record_count, SymbolTable *symbols,
                      const uint64_t *entries, size_t count, GArray *marks);

/* The hash by which marks know a function. `file` is the source of a static one, and else "". */
uint32_t mark_hash_of_symbol(const char *symbol, const char *file);
