/* Finds which blocks of a function's new version are which blocks of the profiled one. */
#pragma once

#include "compiler/profile/mark_count.h"

#define NO_BLOCK UINT32_MAX

typedef struct {
    uint32_t old_count;
    uint32_t *new_number; /* of each old block, or NO_BLOCK; no two have the same. For free() */
    /* Of the blocks that are not empty: the old, the new, and those matched by what they hold. */
    uint32_t old_size, new_size, alike;
} BlockMatching;

static inline double matching_similarity(const BlockMatching *matching)
{
    uint32_t both = matching->old_size + matching->new_size;
    return both > 0 ? 2.0 * matching->alike / both : 0;
}

/* Each argument is one function with its signature. The old one may be damaged. */
BlockMatching stale_match_blocks(MarkCounts old, MarkCounts current);
