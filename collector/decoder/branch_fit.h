/*
 * Whether recorded branches could have been taken in a file's code, which stands in for a missing
 * build id. A branch fits if its source is a branch instruction and, for a direct one, leads to its
 * target.
 *
 * If the load address is not known either, the branches vote for it. Files are mapped by whole
 * pages, so a branch can lie at only one place in each page of the code. Wherever a direct branch
 * of the right displacement is found at that place, the load address that this implies gets a vote.
 * The winner is then checked on all the branches.
 */
#pragma once

#include "binary/code/image.h"

typedef enum {
    FIT_OFFSETS,   /* the branches are offsets in the file */
    FIT_ADDRESSES, /* they are addresses in a process, where the file may lie anywhere */
} FitMode;

typedef struct {
    uint64_t bias; /* for addresses: the likeliest address in the process, less the ELF address */
    uint32_t tried, fitted; /* addresses outside the file are not tried */
} BranchFit;

/* Interrupts and signals leave a few branches that fit no build. */
static inline bool branch_fit_is_good(BranchFit fit)
{
    return fit.tried > 0 && fit.fitted >= 0.9 * fit.tried;
}

BranchFit branch_fit_measure(Image *image, FitMode mode, const Branch *branches, size_t count);
