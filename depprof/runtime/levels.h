/* SPDX-License-Identifier: MIT */
/*
 * Time, as the watched loops divide it. The clock ticks whenever one of them starts an iteration.
 * Level n, from 1, is the nth of those that are active: it was entered at bounds[2n - 1], and its
 * present iteration began at bounds[2n]. An earlier time therefore lies in a zone. Zone 2n - 1
 * is carried by level n, zone 2n is within its present iteration, and zone 0 is before them all.
 */
#pragma once

#include "depprof/runtime/record.h"

#pragma GCC visibility push(hidden)

typedef uint32_t Time; /* 0 is never */

typedef struct {
    LoopFrame *frame;
    uint64_t iteration;
    uint64_t checks_at_entry, checks_before; /* the second: not yet added to its loop */
    Time *starts;                            /* of its latest iterations, in a ring */
    uint32_t ring_mask;
    bool muted;    /* its loop was settled while active */
    bool too_deep; /* the tags could not tell it, or the deep levels outside it, apart */
    Time short_ring[4];
} Level;

typedef struct {
    Time now;
    uint32_t depth;
    Time *bounds;
    uint64_t *zone_keys; /* the part of an edge's key that the zone decides */
    Level *levels;
    uint64_t checks;
} Clock;

extern Clock pp_clock;

INLINE uint32_t level_of(uint32_t zone)
{
    return (zone + 1) / 2;
}

uint32_t pp_search_zone(Time time);

INLINE uint32_t zone_of(Time time)
{
    if (UNLIKELY(pp_clock.depth > 12))
        return pp_search_zone(time);
    uint32_t zone = 2 * pp_clock.depth;
    while (time < pp_clock.bounds[zone])
        zone--;
    return zone;
}

void pp_levels_start(void);
void pp_level_push(LoopFrame *frame);
void pp_level_pop(LoopExit how);
void pp_level_mute(uint32_t level);
/* Makes sure that the clock can tick so often, by numbering all times afresh if it must. */
void pp_make_time(uint32_t ticks);
/* How many iterations ago `time` was; a lower bound if the ring has forgotten. */
uint32_t pp_distance(uint32_t depth, Time time, uint32_t known);

/* Moves the innermost level on. After a leap, only time differences give its distances. */
INLINE void advance(uint32_t iterations)
{
    Level *level = &pp_clock.levels[pp_clock.depth];
    level->iteration += iterations;
    pp_clock.now += iterations;
    level->starts[level->iteration & level->ring_mask] = pp_clock.now;
    pp_clock.bounds[2 * pp_clock.depth] = pp_clock.now;
}

#pragma GCC visibility pop
