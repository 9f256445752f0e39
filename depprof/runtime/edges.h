/* SPDX-License-Identifier: MIT */
/* The dependence graph: a hash table of edges between sites, in the record. */
#pragma once

#include "depprof/runtime/levels.h"

#pragma GCC visibility push(hidden)

typedef struct {
    SiteEdge *slots;
    unsigned shift;
    uint32_t used;
} EdgeTable;

extern EdgeTable pp_edges;

void pp_edges_start(void);
/* Finds it or adds it. */
SiteEdge *pp_edge(uint64_t key, uint32_t zone);
void pp_edge_care(SiteEdge *edge, uint32_t zone, Time time);

INLINE uint64_t slot_of(uint64_t key)
{
    return key * UINT64_C(0x9e3779b97f4a7c15) >> pp_edges.shift;
}

/* The source ran at `time`, which is in `zone`; or at an unknown time, 0. */
INLINE SiteEdge *add_edge(unsigned kind, uint32_t source, uint32_t sink, uint32_t zone, Time time,
                          uint64_t count)
{
    uint64_t key = pp_clock.zone_keys[zone] | (uint64_t)kind << KEY_KIND_SHIFT |
                   (uint64_t)sink << KEY_SINK_SHIFT | source;
    SiteEdge *edge = &pp_edges.slots[slot_of(key)];
    if (UNLIKELY(edge->key != key))
        edge = pp_edge(key, zone);
    edge->count += count;
    if (UNLIKELY(edge->needs_care))
        pp_edge_care(edge, zone, time);
    return edge;
}

#pragma GCC visibility pop
