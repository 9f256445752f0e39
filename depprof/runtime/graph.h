/* SPDX-License-Identifier: MIT */
/*
 * The dependence graph: an open-addressed hash table of GraphEdge, in the record. Nearly every
 * access adds to an edge that exists, so that case is inline and costs one probe. All that follows
 * from an edge's key alone is worked out once, when the edge is new.
 */
#pragma once

#include "depprof/runtime/blocking.h"
#include "depprof/runtime/clock.h"

typedef struct {
    GraphEdge *slots;
    unsigned shift; /* from a 64-bit hash to a slot */
    uint32_t used;
} DependenceGraph;

SHARED DependenceGraph pp_graph;

/* Uses the table that the record names. */
void pp_graph_open(void);
/* Finds the edge, or adds it. */
GraphEdge *pp_graph_find(uint64_t key, Zone zone);
void pp_graph_note_time(GraphEdge *edge, Zone zone, Time time);

INLINE uint64_t graph_slot(uint64_t key)
{
    return key * UINT64_C(0x9e3779b97f4a7c15) >> pp_graph.shift;
}

/* The source ran at `time`, which is in `zone`; or at an unknown time, 0. */
INLINE GraphEdge *graph_add(unsigned kind, uint32_t source, uint32_t sink, Zone zone, Time time,
                            uint64_t count)
{
    assert(source < pp_record->site_count && sink && sink < pp_record->site_count);
    assert(!time || zone_of(time) == zone);
    uint64_t key = pp_clock.zone_keys[zone] | (uint64_t)kind << KEY_KIND_SHIFT |
                   (uint64_t)sink << KEY_SINK_SHIFT | source;
    GraphEdge *edge = &pp_graph.slots[graph_slot(key)];
    if (UNLIKELY(edge->key != key))
        edge = pp_graph_find(key, zone);
    edge->count += count;
    if (UNLIKELY(edge->needs_time))
        pp_graph_note_time(edge, zone, time);
    return edge;
}
