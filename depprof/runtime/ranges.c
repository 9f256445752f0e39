/* SPDX-License-Identifier: MIT */
/*
 * Strides: an innermost loop whose accesses are all affine is checked before it runs, a range at a
 * time. What matters to each byte is the order of its own accesses. Where ranges of one stride
 * overlap, the one that starts furthest ahead reaches every byte first, by a fixed number of
 * iterations, its lead. So they are applied in that order, that many ticks apart.
 */
#include "depprof/runtime/stack.h"
#include "depprof/runtime/trackers.h"

enum {
    MOST_LAG = 1 << 16
};

typedef struct {
    uintptr_t low, high;
    uint64_t step; /* the stride without its sign */
    uint64_t lag;  /* iterations after the first range that it overlaps */
    unsigned group;
    bool writes;
} Extent;

typedef enum {
    APART,
    IN_STEP, /* item n of one is item n + lead of the other */
    TANGLED,
} Relation;

static Relation relate(const StridedRange *a, const Extent *x, const StridedRange *b,
                       const Extent *y)
{
    if (x->high <= y->low || y->high <= x->low)
        return APART;
    if (a->stride == b->stride && a->first == b->first && a->size == b->size)
        return IN_STEP;
    if (!x->step && !y->step)
        return TANGLED;
    if (!x->step)
        return relate(b, y, a, x);
    if (y->step && a->stride != b->stride)
        return TANGLED;
    uint64_t offset = y->low >= x->low ? (y->low - x->low) % x->step
                                       : (x->step - (x->low - y->low) % x->step) % x->step;
    if (offset >= a->size && offset + b->size <= x->step)
        return APART;
    return y->step && !offset && a->size == b->size ? IN_STEP : TANGLED;
}

static void join_groups(Extent *extents, unsigned count, unsigned from, unsigned to)
{
    for (unsigned i = 0; i < count; i++)
        if (extents[i].group == from)
            extents[i].group = to;
}

/* False if no order of whole ranges is the order that each byte sees. */
static bool find_lags(const StridedRange *ranges, Extent *extents, unsigned count)
{
    bool shifted = false;
    for (unsigned i = 0; i < count; i++) {
        if (!extents[i].writes)
            continue;
        if (extents[i].step && extents[i].step < ranges[i].size)
            return false;
        for (unsigned j = 0; j < count; j++) {
            Relation relation =
                i == j ? APART : relate(&ranges[i], &extents[i], &ranges[j], &extents[j]);
            bool is_shifted = relation == IN_STEP && ranges[i].first != ranges[j].first;
            /* Two shifted writes reuse memory, and then it matters which iteration was last. */
            if (relation == TANGLED || (is_shifted && extents[j].writes) ||
                (relation == IN_STEP && ranges[j].must_be_invariant))
                return false;
            if (relation == IN_STEP)
                join_groups(extents, count, extents[j].group, extents[i].group);
            shifted |= is_shifted;
        }
    }
    for (unsigned i = 0; shifted && i < count; i++) {
        for (unsigned j = 0; j < count && ranges[i].stride; j++) {
            intptr_t lead = (intptr_t)(ranges[j].first - ranges[i].first) / ranges[i].stride;
            if (extents[j].group == extents[i].group && lead > (intptr_t)extents[i].lag)
                extents[i].lag = lead;
        }
        if (extents[i].lag > MOST_LAG)
            return false;
    }
    return true;
}

static void apply(const StridedRange *range, const Extent *extent, uint64_t count, uint64_t repeats)
{
    if (!is_quiet(extent->low) || !is_quiet(extent->high - 1))
        pp_touch(range->site, &(Touch){.access = range->site->traits & SITE_ACCESS,
                                       .start = extent->low,
                                       .size = range->size,
                                       .stride = extent->step,
                                       .count = count,
                                       .repeats = repeats});
}

static void apply_fixed(const StridedRange *ranges, const Extent *extents, unsigned count,
                        uint64_t repeats)
{
    for (unsigned i = 0; i < count; i++)
        if (!extents[i].step)
            apply(&ranges[i], &extents[i], 1, repeats);
}

static void apply_all(const StridedRange *ranges, const Extent *extents, unsigned count,
                      uint64_t trips, bool ticks)
{
    for (uint64_t lag = 0, next; lag != UINT64_MAX; lag = next) {
        next = UINT64_MAX;
        for (unsigned i = 0; i < count; i++) {
            if (extents[i].step && extents[i].lag == lag)
                apply(&ranges[i], &extents[i], trips, 1);
            else if (extents[i].lag > lag && extents[i].lag < next)
                next = extents[i].lag;
        }
        if (ticks && next != UINT64_MAX)
            advance(next - lag);
    }
    /* At a fixed address, every iteration after the first is like the last. */
    bool writes_fixed = false;
    for (unsigned i = 0; i < count; i++)
        writes_fixed |= !extents[i].step && extents[i].writes;
    apply_fixed(ranges, extents, count, writes_fixed ? 1 : trips);
    if (ticks)
        advance(1);
    if (writes_fixed)
        apply_fixed(ranges, extents, count, trips - 1);
    if (ticks)
        advance(1);
}

uint64_t pathprof_ranges(LoopCode *code, LoopFrame *frame, uint64_t trips,
                         const StridedRange *ranges, uint64_t count, uintptr_t stack)
{
    if (pp_record && pp_settings.tracker == TRACKER_HASH)
        return false;
    if (!begin_hook()) {
        pp_note_elsewhere(code);
        return true;
    }
    Extent extents[MAX_RANGES];
    for (unsigned i = 0; i < count; i++) {
        const StridedRange *range = &ranges[i];
        uint64_t step = range->stride < 0 ? -(uint64_t)range->stride : (uint64_t)range->stride;
        uintptr_t low = range->first - (range->stride < 0 ? (trips - 1) * step : 0);
        extents[i] = (Extent){.low = low,
                              .high = low + (trips - 1) * step + range->size,
                              .step = step,
                              .group = i,
                              .writes = range->site->traits & ACCESS_WRITE};
    }
    bool possible = find_lags(ranges, extents, count);
    if (possible) {
        pp_make_time(MOST_LAG + 4);
        if (!pp_enter(code, frame))
            return true;
        apply_all(ranges, extents, count, trips, !frame->skipping);
        frame->ticks = trips + 1;
        pp_leave(frame, EXIT_AT_TOP, stack);
    }
    end_hook();
    return possible;
}
