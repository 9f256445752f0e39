/* The observed code of one module, cut into blocks, with the weight of each way out of them. */
#pragma once

#include "base/profile.h"
#include "compiler/profile/module_profile.h"
#include "estimator/basic_blocks.h"

enum {
    ARC_FALL_THROUGH = TRANSFER_KINDS, /* into the next block, without a branch */
    ARC_UNSEEN,                        /* by some way that no sample showed */
};

typedef struct {
    uint64_t from,
        to;        /* in the last instruction of a block, and the start of one, or OUTSIDE_MODULE */
    uint32_t kind; /* a TransferKind, or one of the above */
    double weight;
    double mispredicted; /* a share of it */
} Arc;

typedef struct {
    GArray *blocks; /* BasicBlock, by address */
    GArray *arcs;   /* Arc */
    double unit;    /* the mean weight of one observation */
} BlockGraph;

/* What is known without samples: code that ran, as BasicBlock, and ARC_UNSEEN arcs within it. */
typedef struct {
    GArray *blocks, *arcs;
} Inferences;

void inferences_clear(Inferences *inferences);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inferences, inferences_clear)

/* `ranges` holds RangeTally. `inferences` may be NULL. */
BlockGraph *block_graph_new(const Profile *profile, const GArray *ranges, uint32_t module,
                            const Inferences *inferences);
void block_graph_free(BlockGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BlockGraph, block_graph_free)

/* The index of the first block that ends after the address. For OUTSIDE_MODULE, their number. */
uint32_t block_graph_find(const BlockGraph *graph, uint64_t address);

/* Sets the blocks and the observed transfers of `exported`. Each counts at least 1. */
void block_graph_count(const BlockGraph *graph, ModuleProfile *exported);
