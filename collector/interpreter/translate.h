/*
 * Translates machine code into micro-ops, a block at a time. Each instruction set has its own
 * translator, which must mark as unknown all that it does not compute (see interpreter.h).
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "binary/code/flow.h"
#include "collector/interpreter/uop.h"

enum {
    MAX_BLOCK_INSTRUCTIONS = 48,
    MAX_BLOCK_BYTES = MAX_BLOCK_INSTRUCTIONS * MAX_INSTRUCTION_BYTES,
    MAX_UOPS_PER_INSTRUCTION = 144,
    MAX_BLOCK_UOPS = MAX_BLOCK_INSTRUCTIONS * MAX_UOPS_PER_INSTRUCTION,
};

#define NO_OFFSET UINT32_MAX

/* Offsets count from the start of the segment. */
typedef struct {
    uint32_t offset; /* of the instruction */
    uint32_t target; /* of its direct branch, or NO_OFFSET */
} UopOrigin;

/* Each instruction has at least one micro-op. The target of a UOP_GOTO* is an index into `uops`. */
typedef struct {
    Uop uops[MAX_BLOCK_UOPS];
    UopOrigin origins[MAX_BLOCK_UOPS];
    uint32_t count;
    uint32_t instruction_count;
    uint32_t end;       /* the offset after the last instruction */
    bool falls_through; /* or returns to `end` */
} UopBlock;

/* Goes up to the first branch. `code` is what the segment holds at `offset`, below 2 GiB. */
void translate_block(const uint8_t *code, size_t size, uint32_t offset, UopBlock *block);

/*
 * The vDSO's routines branch on the clock, so no look-ahead can follow them. But their effect on
 * the caller is fixed, so each is replaced by a summary: micro-ops that make unknown what it
 * writes, and return. This fails if no routine with a summary begins at `offset`.
 */
bool translate_vdso(uint32_t offset, UopBlock *block);
/* The offset after the last such entry. All 64-bit processes have the same vDSO as ours. */
uint32_t translate_vdso_size(void);
