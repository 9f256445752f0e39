/* SPDX-License-Identifier: MIT */
/*
 * Loop time. One number, the time of an earlier access, tells which loop carries a dependence on
 * it, however deep the nest is. So no iteration vector has to be stored with an access.
 *
 * The clock ticks whenever a watched loop starts an iteration. The watched loops that are active
 * are the levels, counted from 1 at the outermost. For each we keep the times at which it was
 * entered and at which its present iteration began. These bounds cut the past into zones:
 *
 *                level 1      its present   level 2      its present
 *                entered      iteration     entered      iteration     now
 *     -----------|------------|-------------|------------|-------------|
 *       zone 0      zone 1       zone 2        zone 3       zone 4
 *       outside     carried      within        carried      within
 *                   by level 1   level 1       by level 2   level 2
 *
 * The bounds never decrease from left to right, so a later time is never in a lower zone. Two times
 * in one zone stay in one zone for ever, because new bounds are made only at the present. Nothing
 * depends on a time but its order against the bounds. So when the 32 bits run out, each stored time
 * is replaced by its rank among the times against which it may still be compared.
 */
#pragma once

#include "depprof/runtime/runtime.h"

typedef uint32_t Time; /* 0 is never */
typedef uint32_t Zone;

enum {
    ZONE_OUTSIDE = 0,
    TAGGED_LEVELS = 20, /* in a tag, the last of these stands for all that are deeper too */
};

typedef struct {
    LoopFrame *frame;
    uint64_t iteration; /* from 0 */
    uint64_t checks_at_entry;
    uint64_t checks_counted; /* LoopClock.checks when they were last added to its loop's */
    Time *starts;            /* of its latest iterations, in a ring; they give distances */
    uint32_t ring_mask;
    bool is_merged; /* see pp_level_merge() */
    bool too_deep;  /* the tags could not tell it, or the deep levels outside it, apart */
    Time short_ring[4];
} Level;

typedef struct {
    Time now;
    uint32_t depth;
    uint64_t limit;      /* `now` stays below it */
    Time *bounds;        /* by zone: where it begins */
    uint64_t *zone_keys; /* by zone: the part of an edge's key that it decides */
    Level *levels;
    uint64_t checks; /* a measure of the trackers' work so far: about one for each access */
} LoopClock;

SHARED LoopClock pp_clock;

INLINE Zone zone_carried_by(uint32_t level)
{
    return 2 * level - 1;
}

INLINE Zone zone_within(uint32_t level)
{
    return 2 * level;
}

INLINE bool zone_is_carried(Zone zone)
{
    return zone % 2;
}

/* The innermost level whose present entry holds the zone; 0 for ZONE_OUTSIDE. */
INLINE uint32_t zone_level(Zone zone)
{
    return (zone + 1) / 2;
}

Zone pp_search_zone(Time time);

INLINE Zone zone_of(Time time)
{
    assert(time <= pp_clock.now);
    if (UNLIKELY(pp_clock.depth > 12)) /* as under recursion */
        return pp_search_zone(time);
    Zone zone = zone_within(pp_clock.depth);
    while (time < pp_clock.bounds[zone])
        zone--;
    return zone;
}

/* Moves the innermost level on. After a leap, only differences of times give its distances. */
INLINE void clock_advance(uint32_t iterations)
{
    Level *level = &pp_clock.levels[pp_clock.depth];
    assert(pp_clock.depth > 0 && !level->is_merged);
    level->iteration += iterations;
    pp_clock.now += iterations;
    level->starts[level->iteration & level->ring_mask] = pp_clock.now;
    pp_clock.bounds[zone_within(pp_clock.depth)] = pp_clock.now;
}

void pp_clock_start(void);
/* It takes one tick. */
void pp_level_push(LoopFrame *frame);
void pp_level_pop(LoopExit how);
/* For a loop that is settled while active: all its time joins the iteration of the loop outside. */
void pp_level_merge(uint32_t level);
/*
 * How many iterations of the level ago `time` was; a lower bound if the ring has forgotten. The
 * search stops at `known`, the shortest distance so far, or 0.
 */
uint32_t pp_level_distance(uint32_t depth, Time time, uint32_t known);

/* Makes room for more ticks. `for_each_stored` must visit every time that the tracker holds. */
typedef void TimeVisitor(Time *time);
void pp_clock_renumber(void (*for_each_stored)(TimeVisitor *));
