/* SPDX-License-Identifier: MIT */
#include "depprof/runtime/levels.h"

#include <sys/mman.h>

#include "depprof/runtime/trackers.h"

enum {
    RING_SIZE = 4096,
    LEVELS_WITH_RINGS = 32,
};

Clock pp_clock;
static Time *rings;
static Time *marks;
static size_t mark_count;

void pp_levels_start(void)
{
    pp_clock.now = 1;
    pp_clock.bounds = pp_reserve(2 * MAX_FRAMES * sizeof *pp_clock.bounds);
    pp_clock.zone_keys = pp_reserve(2 * MAX_FRAMES * sizeof *pp_clock.zone_keys);
    pp_clock.levels = pp_reserve(MAX_FRAMES * sizeof *pp_clock.levels);
    rings = pp_reserve(LEVELS_WITH_RINGS * RING_SIZE * sizeof *rings);
}

/* The index of the last of the sorted `times` that is not after `time`. The first is 0. */
static size_t last_not_after(const Time *times, size_t count, Time time)
{
    size_t low = 0;
    while (count > 1) {
        size_t half = count / 2;
        low += times[low + half] <= time ? half : 0;
        count -= half;
    }
    return low;
}

uint32_t pp_search_zone(Time time)
{
    uint32_t top = 2 * pp_clock.depth;
    return time >= pp_clock.bounds[top] ? top : last_not_after(pp_clock.bounds, top, time);
}

void pp_level_push(LoopFrame *frame)
{
    pp_make_time(1);
    uint32_t depth = frame->level = ++pp_clock.depth;
    Level *level = &pp_clock.levels[depth];
    bool has_ring = depth <= LEVELS_WITH_RINGS;
    *level = (Level){
        .frame = frame,
        .checks_at_entry = pp_clock.checks,
        .checks_before = pp_clock.checks,
        .starts = has_ring ? rings + (depth - 1) * RING_SIZE : level->short_ring,
        .ring_mask = has_ring ? RING_SIZE - 1 : sizeof level->short_ring / sizeof(Time) - 1,
    };
    level->starts[0] = pp_clock.bounds[2 * depth - 1] = pp_clock.bounds[2 * depth] = ++pp_clock.now;
    uint64_t key = (uint64_t)frame->loop << KEY_LOOP_SHIFT;
    pp_clock.zone_keys[2 * depth - 1] = key | (uint64_t)1 << KEY_CARRIED_SHIFT;
    pp_clock.zone_keys[2 * depth] = key;
}

void pp_level_pop(LoopExit how)
{
    Level *level = &pp_clock.levels[pp_clock.depth--];
    LoopRecord *loop = &pp_record->loops[level->frame->loop];
    loop->checks += pp_clock.checks - level->checks_before;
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

void pp_level_mute(uint32_t level)
{
    pp_clock.levels[level].muted = true;
    /* All its time becomes part of the outer loop's iteration. */
    pp_clock.bounds[2 * level] = pp_clock.bounds[2 * level - 1];
    for (; level <= pp_clock.depth && pp_clock.levels[level].muted; level++)
        pp_clock.zone_keys[2 * level] = pp_clock.zone_keys[2 * level - 2];
}

uint32_t pp_distance(uint32_t depth, Time time, uint32_t known)
{
    const Level *level = &pp_clock.levels[depth];
    Time start = pp_clock.bounds[2 * depth];
    if (start - pp_clock.bounds[2 * depth - 1] == level->iteration)
        return start - time;
    uint32_t low = 1, high = level->ring_mask + 1;
    if (level->iteration < high)
        high = level->iteration;
    if (known > 1 && known <= high &&
        time < level->starts[(level->iteration - known + 1) & level->ring_mask])
        return known;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (level->starts[(level->iteration - middle) & level->ring_mask] <= time)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Every time against which another may yet be compared. */
static void for_each_mark(void (*visit)(Time *))
{
    visit(&pp_clock.now);
    for (uint32_t zone = 1; zone <= 2 * pp_clock.depth; zone++)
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

static void collect_mark(Time *time)
{
    marks[mark_count++] = *time;
}

static void renumber(Time *time)
{
    *time = last_not_after(marks, mark_count, *time);
}

/* A radix sort, because qsort() calls the program's allocator. */
static void sort_marks(Time *spare)
{
    for (unsigned shift = 0; shift < 32; shift += 8) {
        size_t starts[257] = {0};
        for (size_t i = 0; i < mark_count; i++)
            starts[(marks[i] >> shift & 255) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < mark_count; i++)
            spare[starts[marks[i] >> shift & 255]++] = marks[i];
        Time *sorted = spare;
        spare = marks;
        marks = sorted;
    }
    size_t kept = 1;
    for (size_t i = 1; i < mark_count; i++)
        if (marks[i] != marks[kept - 1])
            marks[kept++] = marks[i];
    mark_count = kept;
}

void pp_make_time(uint32_t ticks)
{
    static uint64_t kept;
    if (LIKELY((uint64_t)pp_clock.now + ticks < pp_settings.clock_limit + kept))
        return;
    size_t most = 3 + 6 * (size_t)pp_clock.depth + LEVELS_WITH_RINGS * RING_SIZE + 2 * MAX_LOOPS;
    Time *memory = marks = pp_reserve(2 * most * sizeof *marks);
    marks[1] = 1;
    mark_count = 2;
    for_each_mark(collect_mark);
    sort_marks(marks + most);
    pp_tags_renumber(renumber);
    pp_hash_renumber(renumber);
    for_each_mark(renumber);
    kept = mark_count;
    munmap(memory, 2 * most * sizeof *marks);
}
