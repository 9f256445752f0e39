/* Translates x86-64 instructions into micro-ops, a block at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "collector/interpreter/uop.h"

enum {
    MAX_BLOCK_INSTRUCTIONS = 48,
    MAX_BLOCK_BYTES = MAX_BLOCK_INSTRUCTIONS * 15,
    MAX_UOPS_PER_INSTRUCTION = 144,
    MAX_BLOCK_UOPS = MAX_BLOCK_INSTRUCTIONS * MAX_UOPS_PER_INSTRUCTION,
};

#define NO_OFFSET UINT32_MAX

/* Offsets count from the start of the segment. */
typedef struct {
    uint32_t offset; /* of the instruction */
    uint32_t target; /* of its direct branch, or NO_OFFSET */
} Origin;

/* Each instruction has at least one micro-op. The target of a UOP_GOTO* is an index into `uops`. */
typedef struct {
    Uop uops[MAX_BLOCK_UOPS];
    Origin origins[MAX_BLOCK_UOPS];
    uint32_t count;
    uint32_t instruction_count;
    uint32_t end;       /* the offset after the last instruction */
    bool falls_through; /* or returns to `end` */
} Block;

/* Goes up to the first branch. `code` is what the segment holds at `offset`, which is below 2 GiB.
 */
void translate_block(const uint8_t *code, size_t size, uint32_t offset, Block *block);
