/*
 * Cuts code into basic blocks, knowing only what samples showed of it.
 *
 * The caller names, in any order, the code that ran, the branches in it and their targets. The
 * blocks cover exactly that code, do not overlap, and are as long as they can be: one ends only
 * after a branch, before a target, or where the known code ends. So control may fall through from
 * one block into the next. A branch or a target that no sample showed makes no cut.
 */
#pragma once

#include "base/batch.h"

typedef struct {
    uint64_t start, end; /* `end` is the first byte after it */
    double weight;       /* how often it ran; 0 if no sample showed it */
} BasicBlock;

typedef struct BlockCutter BlockCutter;

BlockCutter *block_cutter_new(void);
/* The bytes from `start` up to `end` ran, with no cut at either. */
void block_cutter_add_code(BlockCutter *cutter, uint64_t start, uint64_t end);
/* The same, with a cut at both. */
void block_cutter_add_block(BlockCutter *cutter, uint64_t start, uint64_t end);
void block_cutter_add_branch(BlockCutter *cutter, uint64_t address, uint32_t length);
void block_cutter_add_target(BlockCutter *cutter, uint64_t address);
/* Frees the cutter, and returns BasicBlock by address, each of weight 0. */
GArray *block_cutter_finish(BlockCutter *cutter);

/* The rest take an array, sorted by address, of any structure that begins with a BasicBlock. */

/* The index of the first block that ends after the address, or else the number of blocks. */
uint32_t basic_blocks_find(GArray *blocks, uint64_t address);

/*
 * Adds the weight of a range to each block that it runs through. `fall_through` has a place for
 * each block, and gets the weight where the range runs on from that block into the next.
 */
void basic_blocks_add_range(GArray *blocks, const RangeTally *range, double *fall_through);
