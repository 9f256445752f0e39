/* The basic blocks that Clang lists in a program with -fbasic-block-address-map. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "binary/elf/symbol_table.h"

enum {
    LLVM_BLOCK_ENDS_INDIRECTLY = 1 << 4, /* of its flags */
};

typedef struct {
    uint64_t start, end;
    uint32_t function; /* an index into the names */
    uint32_t id, flags;
    uint32_t unused;
} LlvmBlock;

typedef struct {
    GPtrArray *names; /* the symbols of the functions */
    GArray *blocks;   /* LlvmBlock: those of a function are adjacent, with its entry first */
} LlvmBlocks;

LlvmBlocks llvm_blocks_new(void);
void llvm_blocks_clear(LlvmBlocks *map);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LlvmBlocks, llvm_blocks_clear)

/*
 * Reads the function at *at in a section of type SHT_LLVM_BB_ADDR_MAP, and moves past it. Appends
 * its LlvmBlock, whose `function` is 0. Takes versions 2 to 5, and fails on others and on damage.
 */
bool llvm_blocks_parse(const uint8_t **at, const uint8_t *end, GArray *blocks, GError **error);

/* Adds each function of the file that begins at one of the entries, which are in rising order. */
bool llvm_blocks_read(Elf *elf, SymbolTable *symbols, const uint64_t *entries, size_t count,
                      LlvmBlocks *map, GError **error);
