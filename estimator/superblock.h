/* Superblocks: hot paths through one function that are entered only at their first block. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/transfer.h"

enum {
    DEFAULT_GROWTH_PERCENT = 100,
    MAX_GROWTH_PERCENT = 10000,
};

typedef struct {
    CodeAddress start, end; /* `end` is the first byte after it */
    double count;           /* of the runs that followed the superblock from its head to here */
    bool copied;            /* it has another way in, so the superblock needs a copy of its own */
} SuperblockStep;

typedef struct {
    GArray *steps;         /* SuperblockStep: at least two */
    uint32_t trace_length; /* the steps that are in no other trace; enlargement added the rest. 0
                              for a mode */
} Superblock;

static inline const SuperblockStep *superblock_step(const Superblock *superblock, guint index)
{
    return &g_array_index(superblock->steps, SuperblockStep, index);
}

/* The share of the runs that enter it which reach its last block. */
double superblock_completion(const Superblock *superblock);
uint64_t superblock_copied_bytes(const Superblock *superblock);

/* The most times that it holds one block: 1 unless a loop was unrolled or peeled. */
uint32_t superblock_rounds(const Superblock *superblock);

/* An empty array of Superblock, which owns them. */
GArray *superblocks_new(void);
