/* SPDX-License-Identifier: MIT */
/*
 * Strides. If all the accesses of an innermost loop are affine and unconditional, the plugin
 * describes each as a range, and the whole loop is checked here before a copy without hooks runs.
 *
 * A tag depends only on the order of the accesses to its own bytes, and on the zones of their times
 * (see clock.h). So we may apply one whole range after another, if every byte still meets them in
 * the true order, with the true number of ticks between. Ranges that share no byte, or that both
 * only read, do not constrain each other. Two that have the same stride and the same items are a
 * constant number of iterations apart: the one that starts further ahead reaches every shared item
 * first. So each range gets a lag, the number of iterations by which it follows the leader of its
 * group, and the ranges are applied in the order of their lags, that many ticks apart. Equal lags
 * keep the order of the code. Any other overlap with a write has no such order, and the loop is
 * then checked access by access.
 *
 * To outer loops, all times within this entry are alike. Only for a variable that several
 * iterations write does it matter which was the last. At a fixed address we therefore play the
 * first iteration and then, a tick later, the last; two writes with different lags are refused.
 */
#include "depprof/runtime/accesses.h"
#include "depprof/runtime/loop_stack.h"
#include "depprof/runtime/quiet.h"

enum {
    MOST_LAG = 1 << 16
};

/* The bytes that a range covers, and its place in the order. */
typedef struct {
    uintptr_t low, high;
    uint64_t step; /* the stride without its sign */
    uint64_t lag;
    unsigned group; /* the same for ranges that are linked by a constant distance */
    bool writes;
} Extent;

typedef enum {
    DISJOINT,
    CONSTANT_DISTANCE, /* item n of one is item n + d of the other */
    IRREGULAR,
} Relation;

static Relation relate(const StridedRange *a, const Extent *x, const StridedRange *b,
                       const Extent *y)
{
    if (x->high <= y->low || y->high <= x->low)
        return DISJOINT;
    if (a->stride == b->stride && a->first == b->first && a->size == b->size)
        return CONSTANT_DISTANCE;
    if (!x->step && !y->step)
        return IRREGULAR;
    if (!x->step)
        return relate(b, y, a, x);
    if (y->step && a->stride != b->stride)
        return IRREGULAR;
    /* The ranges may interleave, as two members of an array of structures do. */
    uint64_t offset = y->low >= x->low ? (y->low - x->low) % x->step
                                       : (x->step - (x->low - y->low) % x->step) % x->step;
    if (offset >= a->size && offset + b->size <= x->step)
        return DISJOINT;
    return y->step && !offset && a->size == b->size ? CONSTANT_DISTANCE : IRREGULAR;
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
                i == j ? DISJOINT : relate(&ranges[i], &extents[i], &ranges[j], &extents[j]);
            bool is_shifted = relation == CONSTANT_DISTANCE && ranges[i].first != ranges[j].first;
            if (relation == IRREGULAR || (is_shifted && extents[j].writes) ||
                (relation == CONSTANT_DISTANCE && ranges[j].must_be_invariant))
                return false;
            if (relation == CONSTANT_DISTANCE)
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
        pp_track(range->site, &(StridedAccess){.kind = range->site->traits & SITE_ACCESS,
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
            clock_advance(next - lag);
    }
    /* At a fixed address, every iteration after the first is like the last. */
    bool writes_fixed = false;
    for (unsigned i = 0; i < count; i++)
        writes_fixed |= !extents[i].step && extents[i].writes;
    apply_fixed(ranges, extents, count, writes_fixed ? 1 : trips);
    if (ticks)
        clock_advance(1);
    if (writes_fixed)
        apply_fixed(ranges, extents, count, trips - 1);
    if (ticks)
        clock_advance(1);
}

uint64_t pathprof_ranges(LoopCode *code, LoopFrame *frame, uint64_t trips,
                         const StridedRange *ranges, uint64_t count, uintptr_t stack)
{
    if (pp_record && pp_settings.tracker == TRACKER_HASH)
        return false;
    if (!hook_begin()) {
        pp_note_ignored_loop(code);
        return true;
    }
    assert(count <= MAX_RANGES && trips >= MIN_RANGE_TRIPS);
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
        if (!pp_enter(code, frame, MOST_LAG + 4))
            return true;
        apply_all(ranges, extents, count, trips, !frame->skipping);
        frame->ticks = trips + 1;
        pp_leave(frame, EXIT_AT_TOP, stack);
    }
    hook_end();
    return possible;
}
