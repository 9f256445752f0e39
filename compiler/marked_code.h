/*
 * The code that ran, as a graph with the block marks placed on it. Calls are stepped over. Block i
 * of the profile is node 2i, and the way from its end straight on is node 2i + 1.
 */
#pragma once

#include "binary/block_mark.h"
#include "compiler/feedback.h"

#define NO_NODE UINT32_MAX

typedef struct {
    uint32_t to; /* NO_NODE leaves the function */
    double count;
} CodeArc;

typedef struct {
    double count;
    uint32_t first_arc, arc_count;
    uint32_t first_mark, mark_count; /* in `marks`, in the order in which they are passed */
} CodeNode;

typedef struct {
    BlockMark mark;
    uint32_t run;   /* the emitted function that holds it */
    uint32_t node;  /* NO_NODE if its code never ran */
    uint32_t index; /* in `marks` */
} PlacedMark;

typedef struct {
    const Feedback *feedback;
    CodeNode *nodes;
    uint32_t node_count;
    GArray *arcs;    /* CodeArc */
    GArray *marks;   /* PlacedMark, by node */
    GArray *entries; /* BlockMark: those that open a run, by address */
} MarkedCode;

/* `marks` holds runs of BlockMark. */
MarkedCode *marked_code_new(const Feedback *feedback, const GArray *marks);
void marked_code_free(MarkedCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MarkedCode, marked_code_free)

/* The node of the block that holds the address, or NO_NODE. */
uint32_t marked_code_node(const MarkedCode *code, uint64_t address);

/* The mark of the function that begins at the address, or NULL. */
const BlockMark *marked_code_entry(const MarkedCode *code, uint64_t address);
