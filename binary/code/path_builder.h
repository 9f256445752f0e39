/* Turns branch stacks into partial paths by decoding the code between their taken branches. */
#pragma once

#include "base/batch.h"
#include "binary/code/image.h"

/* All addresses are CodeAddress, or NO_CODE_ADDRESS where the code is not in a known module. */
typedef struct {
    CodeAddress start;      /* the first instruction that ran, where the source knows it */
    CodeAddress end;        /* the first that did not run, where the source knows it */
    const Branch *branches; /* oldest first */
    size_t branch_count;
    double weight;
} BranchStack;

typedef struct PathBuilder PathBuilder;

PathBuilder *path_builder_new(void);
void path_builder_free(PathBuilder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PathBuilder, path_builder_free)

/* Takes over the image and returns its module index. Indices count from 0 and never change. */
uint32_t path_builder_add_image(PathBuilder *builder, Image *image);

/* Beyond so many steps, a batch holds a fair selection of its paths. Its tallies count them all. */
void path_builder_limit_paths(PathBuilder *builder, size_t steps);

/*
 * Counts the sample and its edges. A range that does not fit the code splits it, and is counted.
 * A conditional branch to its own fall-through has one outcome, which is TRANSFER_NOT_TAKEN.
 */
void path_builder_add(PathBuilder *builder, const BranchStack *stack);

/* The batch has reached its limit: until it is taken, samples are counted as LOST_OVERFLOW. */
bool path_builder_is_full(const PathBuilder *builder);

/* Everything added since the last call, without locations. It lists every image added so far. */
Batch *path_builder_take(PathBuilder *builder);
