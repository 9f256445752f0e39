/*
 * The machine code that ran, as a flow graph with the block marks placed on its nodes.
 *
 * Block i of the profile is node 2i, and the fall-through from its end is node 2i + 1. The second
 * kind is needed because an address does not say which side of a label a mark is on. A mark that
 * stands ahead of a label is passed by code that falls through to that address, but not by a jump
 * to it.
 *
 * The graph stays within functions. A call is stepped over, and a return or a tail call is an arc
 * to NO_NODE.
 */
#pragma once

#include "binary/marks/block_mark.h"
#include "compiler/profile/module_profile.h"

#define NO_NODE UINT32_MAX

typedef struct {
    uint32_t to; /* NO_NODE leaves the function */
    double count;
} MarkArc;

typedef struct {
    double count;
    uint32_t first_arc, arc_count;
    uint32_t first_mark, mark_count; /* in `marks`, in the order in which they are passed */
} MarkNode;

typedef struct {
    BlockMark mark;
    uint32_t table; /* the number of the emitted function that holds it */
    uint32_t node;  /* NO_NODE if its code never ran */
    uint32_t index; /* in `marks` */
} PlacedMark;

typedef struct {
    const ModuleProfile *profile;
    MarkNode *nodes;
    uint32_t node_count;
    GArray *arcs;    /* MarkArc */
    GArray *marks;   /* PlacedMark, by node */
    GArray *entries; /* BlockMark: of the entries of emitted functions, by address */
} MarkGraph;

/* `marks` holds BlockMark, in a table for each emitted function. */
MarkGraph *mark_graph_new(const ModuleProfile *profile, const GArray *marks);
void mark_graph_free(MarkGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MarkGraph, mark_graph_free)

static inline uint32_t mark_graph_node_of(const MarkGraph *graph, const BlockCount *block)
{
    return 2 * (uint32_t)(block - (const BlockCount *)graph->profile->blocks->data);
}

/* The mark of the function that begins at the address, or NULL. */
const BlockMark *mark_graph_entry(const MarkGraph *graph, uint64_t address);
