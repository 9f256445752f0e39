/* SPDX-License-Identifier: MIT */
/*
 * Where the tags live. A table with an entry for each 4 MB of the address space, whatever its
 * layout, leads to a chunk that has a cell at a fixed offset for each 4-byte word. One cell serves
 * both words of an 8-byte item, and a word is split only when it is accessed in parts. A block of
 * 256 bytes with one past has only its summary cell, and costs no other memory. The cells of odd
 * words lie in a plane of their own, which 8-byte items therefore never touch.
 */
#pragma once

#include "depprof/runtime/cell.h"

#pragma GCC visibility push(hidden)

enum {
    ADDRESS_BITS = 47,
    CHUNK_BITS = 22,
    CHUNK_SIZE = 1 << CHUNK_BITS,
    BLOCK_SIZE = 256,
    WORD_SIZE = 4,
    PAIR_SIZE = 2 * WORD_SIZE,
    PLANE_CELLS = CHUNK_SIZE / PAIR_SIZE,
};

typedef enum {
    /* Of a summary: it holds for the whole block. Of a word: see that, or its pair's wide cell. */
    SHAPE_BLOCK,
    SHAPE_WORD,
    SHAPE_WIDE,
    SHAPE_HALVES,
    SHAPE_BYTES,
} Shape;

typedef struct Chunk {
    Cell words[2 * PLANE_CELLS];
    Cell summaries[CHUNK_SIZE / BLOCK_SIZE];
    uint16_t expanded[2 * PLANE_CELLS * sizeof(Cell) / HUGE_PAGE_SIZE]; /* blocks so far */
    uintptr_t start;
    struct Chunk *next;
} Chunk;

extern Chunk **pp_chunks;

INLINE Shape shape_of(const Cell *cell)
{
    return cell->tags & SHAPE_MASK;
}

INLINE Chunk **chunk_slot(uintptr_t address)
{
    return &pp_chunks[address >> CHUNK_BITS & ((1 << (ADDRESS_BITS - CHUNK_BITS)) - 1)];
}

/* The cell of the word at this offset, in a chunk or block whose first cell is `words`. */
INLINE Cell *word_at(Cell *words, size_t offset)
{
    return words + offset / PAIR_SIZE + offset / WORD_SIZE % 2 * PLANE_CELLS;
}

/* Makes a cell for exactly these bytes, where splitting a larger one is enough; or returns NULL. */
Cell *pp_tags_carve(uintptr_t address, unsigned size);

/* The cell for exactly these bytes, if there is one. */
INLINE Cell *exact_cell(uintptr_t address, unsigned size)
{
    Chunk *chunk = *chunk_slot(address);
    if (UNLIKELY(!chunk || address % size))
        return NULL;
    Cell *word = word_at(chunk->words, address % CHUNK_SIZE / size * size);
    Shape wanted = size == 8   ? SHAPE_WIDE
                   : size == 4 ? SHAPE_WORD
                   : size == 2 ? SHAPE_HALVES
                               : SHAPE_BYTES;
    if (UNLIKELY(shape_of(word) != wanted))
        return NULL;
    return size >= WORD_SIZE ? word : &word->parts[address % WORD_SIZE / size];
}

#pragma GCC visibility pop
