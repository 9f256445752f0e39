/*
 * Branch stacks on their way to the decoder, packed end to end. An address is a CodeAddress made of
 * a file's key and an offset in that file, or NO_CODE_ADDRESS.
 */
#pragma once

#include <glib.h>

#include "binary/code/path_builder.h"

enum {
    MAX_STACK_BRANCHES = 1 << 16,
};

/* Offsets lie below this bit, which is set in the `from` of a mispredicted branch. */
#define STACK_MISPREDICTED (UINT64_C(1) << (CODE_ADDRESS_BITS - 1))

typedef struct {
    double weight;
    uint32_t branch_count;
    bool has_gaps;     /* no path can be read from it */
    Branch branches[]; /* oldest first */
} PackedStack;

static inline size_t packed_stack_size(size_t branch_count)
{
    return sizeof(PackedStack) + branch_count * sizeof(Branch);
}

/* The stack at *offset, which moves past it, or NULL at the end. */
static inline const PackedStack *packed_stack_next(const void *stacks, size_t size, size_t *offset)
{
    if (*offset >= size)
        return NULL;
    const PackedStack *stack = (const void *)((const char *)stacks + *offset);
    *offset += packed_stack_size(stack->branch_count);
    return stack;
}
