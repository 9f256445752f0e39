/* SPDX-License-Identifier: MIT */
#include "depprof/runtime/clock.h"

#include <sys/mman.h>

#include "base/binary_search.h"

enum {
    RING_SIZE = 4096,
    LEVELS_WITH_RINGS = 32, /* deeper ones have only their short_ring */
};

LoopClock pp_clock;
static Time *rings;

void pp_clock_start(void)
{
    pp_clock.now = 1;
    pp_clock.limit = pp_settings.clock_limit;
    pp_clock.bounds = pp_reserve(2 * MAX_FRAMES * sizeof *pp_clock.bounds);
    pp_clock.zone_keys = pp_reserve(2 * MAX_FRAMES * sizeof *pp_clock.zone_keys);
    pp_clock.levels = pp_reserve(MAX_FRAMES * sizeof *pp_clock.levels);
    rings = pp_reserve(LEVELS_WITH_RINGS * RING_SIZE * sizeof *rings);
}

Zone pp_search_zone(Time time)
{
    Zone top = zone_within(pp_clock.depth);
    return time >= pp_clock.bounds[top] ? top : FIRST_INDEX(i, top, pp_clock.bounds[i + 1] > time);
}

void pp_level_push(LoopFrame *frame)
{
    uint32_t depth = frame->level = ++pp_clock.depth;
    Level *level = &pp_clock.levels[depth];
    bool has_ring = depth <= LEVELS_WITH_RINGS;
    *level = (Level){
        .frame = frame,
        .checks_at_entry = pp_clock.checks,
        .checks_counted = pp_clock.checks,
        .starts = has_ring ? rings + (depth - 1) * RING_SIZE : level->short_ring,
        .ring_mask = has_ring ? RING_SIZE - 1 : sizeof level->short_ring / sizeof(Time) - 1,
    };
    Zone carried = zone_carried_by(depth), within = zone_within(depth);
    level->starts[0] = pp_clock.bounds[carried] = pp_clock.bounds[within] = ++pp_clock.now;
    assert(pp_clock.bounds[carried - 1] < pp_clock.now);
    uint64_t key = (uint64_t)frame->loop << KEY_LOOP_SHIFT;
    pp_clock.zone_keys[carried] = key | (uint64_t)1 << KEY_CARRIED_SHIFT;
    pp_clock.zone_keys[within] = key;
}

void pp_level_pop(LoopExit how)
{
    Level *level = &pp_clock.levels[pp_clock.depth--];
    LoopRecord *loop = &pp_record->loops[level->frame->loop];
    loop->checks += pp_clock.checks - level->checks_counted;
    if (level->iteration || how != EXIT_AT_TOP) {
        loop->last_start =
            level->starts[(level->iteration - (how == EXIT_AT_TOP)) & level->ring_mask];
        loop->last_end = pp_clock.now;
    }
    if (UNLIKELY(level->too_deep)) {
        if (level->iteration)
            loop->hazards |= HAZARD_LIMIT;
        level[-1].too_deep |= pp_clock.depth >= TAGGED_LEVELS;
    }
}

void pp_level_merge(uint32_t level)
{
    pp_clock.levels[level].is_merged = true;
    /* Its carried zone becomes empty, and the other takes the key of the zone before. */
    pp_clock.bounds[zone_within(level)] = pp_clock.bounds[zone_carried_by(level)];
    for (; level <= pp_clock.depth && pp_clock.levels[level].is_merged; level++)
        pp_clock.zone_keys[zone_within(level)] = pp_clock.zone_keys[zone_within(level - 1)];
}

uint32_t pp_level_distance(uint32_t depth, Time time, uint32_t known)
{
    const Level *level = &pp_clock.levels[depth];
    assert(zone_of(time) == zone_carried_by(depth) && level->iteration > 0);
    /* Without inner loops, each iteration took one tick. */
    Time start = pp_clock.bounds[zone_within(depth)];
    if (start - pp_clock.bounds[zone_carried_by(depth)] == level->iteration)
        return start - time;
    uint32_t mask = level->ring_mask, most = level->iteration <= mask ? level->iteration : mask + 1;
    if (known > 1 && known <= most && time < level->starts[(level->iteration - known + 1) & mask])
        return known;
    return 1 + FIRST_INDEX(i, most - 1, level->starts[(level->iteration - 1 - i) & mask] <= time);
}

/* During a renumbering: the times against which a stored time may still be compared. */
static Time *pivots;
static size_t pivot_count;

static void for_each_pivot(TimeVisitor *visit)
{
    visit(&pp_clock.now);
    for (Zone zone = 1; zone <= zone_within(pp_clock.depth); zone++)
        visit(&pp_clock.bounds[zone]);
    for (uint32_t depth = 1; depth <= pp_clock.depth; depth++) {
        Level *level = &pp_clock.levels[depth];
        for (uint64_t i = 0; i <= level->iteration && i <= level->ring_mask; i++)
            visit(&level->starts[i]);
    }
    for (uint32_t id = 1; id < pp_record->loop_count; id++) {
        visit(&pp_record->loops[id].last_start);
        visit(&pp_record->loops[id].last_end);
    }
}

static void add_pivot(Time *time)
{
    pivots[pivot_count++] = *time;
}

/* A Shell sort, because qsort() calls the program's allocator. It also drops the repeats. */
static void sort_pivots(void)
{
    for (size_t gap = pivot_count; gap > 1;) {
        gap = gap / 3 | 1;
        for (size_t i = gap; i < pivot_count; i++) {
            Time time = pivots[i];
            size_t at = i;
            for (; at >= gap && pivots[at - gap] > time; at -= gap)
                pivots[at] = pivots[at - gap];
            pivots[at] = time;
        }
    }
    size_t kept = 1;
    for (size_t i = 1; i < pivot_count; i++)
        if (pivots[i] != pivots[kept - 1])
            pivots[kept++] = pivots[i];
    pivot_count = kept;
}

static void renumber(Time *time)
{
    *time = FIRST_INDEX(i, pivot_count, pivots[i] > *time) - 1;
}

void pp_clock_renumber(void (*for_each_stored)(TimeVisitor *))
{
    size_t most = 3 + 6 * (size_t)pp_clock.depth + LEVELS_WITH_RINGS * RING_SIZE + 2 * MAX_LOOPS;
    pivots = pp_reserve(most * sizeof *pivots);
    /* With 0 and 1 among them, "never" stays apart from every real time. */
    pivots[1] = 1;
    pivot_count = 2;
    for_each_pivot(add_pivot);
    assert(pivot_count <= most);
    sort_pivots();
    for_each_stored(renumber);
    for_each_pivot(renumber);
    pp_clock.limit = pp_settings.clock_limit + pivot_count;
    munmap(pivots, most * sizeof *pivots);
}
