/* Reads the sections in which compilers say where their basic blocks are. */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/elf/symbol_table.h"
#include "binary/marks/llvm_blocks.h"

/*
 * Appends the table of BlockMark of each function that begins at one of the entries, which are in
 * rising order. The file's debug sections have been prepared.
 */
void block_marks_read(Elf *elf, SymbolTable *symbols, const uint64_t *entries, size_t count,
                      GArray *marks);

/* Adds each function that begins at one of the entries. */
bool llvm_blocks_read(Elf *elf, SymbolTable *symbols, const uint64_t *entries, size_t count,
                      LlvmBlocks *map, GError **error);
