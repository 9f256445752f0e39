/* Finds which blocks of a function's new version are which blocks of the profiled one. */
#pragma once

#include "compiler/profile/mark_count.h"

#define NO_BLOCK UINT32_MAX

typedef struct {
    uint32_t old_count;
    uint32_t *new_number; /* of each old block, or NO_BLOCK; no two have the same. For free() */
    uint32_t alike;       /* how many were matched by what they hold, with the entry and the exit */
} BlockMatching;

/* Each argument is one function with its signature. The old one may be damaged. */
BlockMatching stale_match_blocks(MarkCounts old, MarkCounts current);
