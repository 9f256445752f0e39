/* SPDX-License-Identifier: MIT */
/*
 * Shadow memory: where the tags live. A table with an entry for each 4 MB of the address space
 * leads to a chunk, which has a place at a fixed offset for the tag of each 4-byte word.
 *
 * Tags follow the sizes in which the program accesses its memory. A block of 256 bytes that share
 * their past has only its summary tag. One tag serves both words of an 8-byte item. A word that is
 * accessed in parts points to two or four tags. The tags of odd words lie in a plane of their own,
 * so that 8-byte items never touch its pages.
 *
 * The invariant is that exactly one tag holds for each byte, and that the places of all its other
 * tags have SHAPE_BLOCK. So an access that finds the shape of its own size has found the right tag,
 * and need not look at the summary or at its neighbour. Splitting copies a tag, and only equal tags
 * are joined, so the past of a byte does not depend on the shapes.
 */
#pragma once

#include "depprof/runtime/tag.h"
#include "depprof/runtime/x86/address_space.h"

enum {
    CHUNK_BITS = 22,
    CHUNK_SIZE = 1 << CHUNK_BITS,
    BLOCK_SIZE = 256,
    WORD_SIZE = 4,
    PAIR_SIZE = 2 * WORD_SIZE,
    PLANE_TAGS = CHUNK_SIZE / PAIR_SIZE,
};

typedef enum {
    /* Of a summary: it holds for the whole block. Of a word: the summary or a wide tag holds. */
    SHAPE_BLOCK,
    SHAPE_WORD, /* of a summary: the words hold */
    SHAPE_WIDE,
    SHAPE_HALVES,
    SHAPE_BYTES,
} TagShape;

typedef struct ShadowChunk {
    Tag words[2 * PLANE_TAGS];
    Tag summaries[CHUNK_SIZE / BLOCK_SIZE];
    uintptr_t start;
    struct ShadowChunk *next;
} ShadowChunk;

SHARED ShadowChunk **pp_chunks;

INLINE TagShape tag_shape(const Tag *tag)
{
    return tag->bits & SHAPE_MASK;
}

INLINE ShadowChunk **shadow_slot(uintptr_t address)
{
    return &pp_chunks[address >> CHUNK_BITS & ((1 << (ADDRESS_BITS - CHUNK_BITS)) - 1)];
}

/* The tag of the word at this offset, in a chunk or block whose first tag is `words`. */
INLINE Tag *shadow_word(Tag *words, size_t offset)
{
    return words + offset / PAIR_SIZE + offset / WORD_SIZE % 2 * PLANE_TAGS;
}

/* The tag for exactly these bytes, if there is one. */
INLINE Tag *shadow_find(uintptr_t address, unsigned size)
{
    ShadowChunk *chunk = *shadow_slot(address);
    if (UNLIKELY(!chunk || address % size))
        return NULL;
    Tag *word = shadow_word(chunk->words, address % CHUNK_SIZE / size * size);
    TagShape wanted = size == 8   ? SHAPE_WIDE
                      : size == 4 ? SHAPE_WORD
                      : size == 2 ? SHAPE_HALVES
                                  : SHAPE_BYTES;
    if (UNLIKELY(tag_shape(word) != wanted))
        return NULL;
    assert(tag_shape(&chunk->summaries[address % CHUNK_SIZE / BLOCK_SIZE]) != SHAPE_BLOCK);
    assert(tag_shape(shadow_word(chunk->words, address % CHUNK_SIZE | WORD_SIZE)) == SHAPE_BLOCK
               ? size == 8
               : tag_shape(&chunk->words[address % CHUNK_SIZE / PAIR_SIZE]) != SHAPE_WIDE);
    return size >= WORD_SIZE ? word : &word->parts[address % WORD_SIZE / size];
}

/* Makes a tag for exactly these bytes, if splitting a word or pair is enough. Or else NULL. */
Tag *pp_shadow_split(uintptr_t address, unsigned size);
