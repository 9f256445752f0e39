/* SPDX-License-Identifier: MIT */
#include "depprof/runtime/settling.h"

#include "depprof/runtime/quiet.h"
#include "depprof/runtime/trackers.h"

enum {
    CHECKS_BETWEEN_REVIEWS = 1 << 14,
    LEVELS_IN_REVIEW = 32, /* at each end of the stack, so that deep recursion costs no more */
    /* A loop of n iterations gets MANY_ITERATIONS / n budgets, n being at least FEW_ITERATIONS. */
    MANY_ITERATIONS = 128,
    FEW_ITERATIONS = 4,
    BUDGETS_BEFORE_SUSPENSION = 2,
    BUDGETS_IF_UNDECIDED = 4,
    /* An undecided loop that has never had a second iteration waits so long for one. */
    BUDGETS_IF_NEVER_REPEATED = 256,
    ENTRIES_IF_NEVER_REPEATED = 1 << 12,
    TAGS_SWEPT_FOR_A_PART = 16,
};

Settling pp_settling;

/*
 * The tags of bytes and shorts take most room, and those in the quiet range are out of date anyway.
 * A sweep costs time, so the parts must grow in proportion to the last one before there is another.
 */
static void trim_if_due(void)
{
    static uint64_t allowed;
    uint64_t budget = pp_settings.check_budget;
    if (budget && UNLIKELY(pp_shadow_parts > allowed + budget / 2)) {
        uint64_t swept = pp_shadow_trim();
        allowed = pp_shadow_parts + swept / TAGS_SWEPT_FOR_A_PART;
    }
}

void pp_update_quiet_range(void)
{
    assert(pp_settling.watched + pp_settling.unwatched == pp_record->depth);
    /* Code outside all loops is watched too, unless the user chose loops. It seldom runs long. */
    if (pp_settling.watched || pathprof_top->suspension == SUSPEND_INNER ||
        pp_settings.tracker == TRACKER_SURVEY ||
        !(pp_settling.unwatched || pp_settings.has_choice) || !pp_quiet_begin())
        pathprof_quiet_size = 0;
    else
        trim_if_due();
}

/* The compiler knows of a carried value, which counts once a second iteration has surely run. */
static void note_recurrence(const LoopFrame *frame)
{
    LoopRecord *loop = &pp_record->loops[frame->loop];
    if (frame->code->flags & LOOP_HAS_RECURRENCE && (frame->ticks > 2 || loop->max_trips > 1))
        loop->blocked = true;
}

static bool is_undecided(const LoopRecord *loop)
{
    return !loop->blocked && !(loop->hazards & HAZARDS_THAT_HIDE_ACCESSES);
}

static bool has_repeated(const LoopFrame *frame)
{
    return frame->ticks > 1 || pp_record->loops[frame->loop].max_trips > 1;
}

static void settle_if_due(const LoopFrame *frame)
{
    LoopRecord *loop = &pp_record->loops[frame->loop];
    if (loop->checks < pp_settings.check_budget || loop->settled || !loop_cannot_be_parallel(loop))
        return;
    uint64_t so_far = loop->iterations + frame->ticks;
    uint64_t budgets = MANY_ITERATIONS / (so_far < FEW_ITERATIONS ? FEW_ITERATIONS : so_far);
    if (is_undecided(loop) && budgets < BUDGETS_IF_UNDECIDED)
        budgets = BUDGETS_IF_UNDECIDED;
    if (is_undecided(loop) && !has_repeated(frame) && loop->entries < ENTRIES_IF_NEVER_REPEATED)
        budgets = BUDGETS_IF_NEVER_REPEATED;
    if (loop->checks < pp_settings.check_budget * budgets)
        return;
    loop->settled = true;
    loop->settled_at = pp_graph.used;
}

static void set_suspension(LoopFrame *frame, Suspension suspension)
{
    int change = (suspension != SUSPEND_NONE) - (frame->suspension != SUSPEND_NONE);
    frame->suspension = suspension;
    pp_settling.watched -= change;
    pp_settling.unwatched += change;
}

void pp_suspend_if_due(LoopFrame *frame)
{
    LoopRecord *loop = &pp_record->loops[frame->loop];
    /* If the loop has never repeated, all its entries were first iterations, and they add up. */
    uint64_t checks = has_repeated(frame)
                          ? pp_clock.checks - pp_clock.levels[frame->level].checks_at_entry
                          : loop->checks;
    if (!pp_settings.check_budget ||
        checks < pp_settings.check_budget * BUDGETS_BEFORE_SUSPENSION || frame->ticks > 1 ||
        frame->suspension || !loop_cannot_be_parallel(loop))
        return;
    set_suspension(frame, is_undecided(loop) ? SUSPEND_INNER : SUSPEND_ALL);
    loop->unwatched++;
}

void pp_resume(LoopFrame *frame)
{
    LoopRecord *loop = &pp_record->loops[frame->loop];
    /* Only now can an undecided loop show anything, so once it gets its budget anew. */
    if (frame->suspension == SUSPEND_INNER && !loop->was_resumed) {
        loop->was_resumed = true;
        loop->checks = 0;
        pp_clock.levels[frame->level].checks_counted = pp_clock.checks;
    }
    set_suspension(frame, SUSPEND_NONE);
    pp_update_quiet_range();
}

static void review_level(uint32_t depth)
{
    Level *level = &pp_clock.levels[depth];
    if (level->is_merged)
        return;
    LoopFrame *frame = level->frame;
    LoopRecord *loop = &pp_record->loops[frame->loop];
    assert(frame->level == depth && !frame->skipping);
    loop->checks += pp_clock.checks - level->checks_counted;
    level->checks_counted = pp_clock.checks;
    note_recurrence(frame);
    settle_if_due(frame);
    if (!loop->settled) {
        pp_suspend_if_due(frame);
        return;
    }
    assert(loop_cannot_be_parallel(loop));
    set_suspension(frame, SUSPEND_NONE);
    pp_level_merge(depth);
    frame->watched_ticks = frame->ticks - (frame->ticks > 0);
    frame->skipping = frame->code;
    pp_settling.watched--;
    pp_settling.unwatched++;
}

void pp_settling_note_exit(const LoopFrame *frame, uintptr_t stack)
{
    LoopRecord *loop = &pp_record->loops[frame->loop];
    note_recurrence(frame);
    /* No review may ever meet a short loop. One that is active further out is left to those. */
    if (pp_settings.check_budget && loop->active == 1)
        settle_if_due(frame);
    pp_quiet_note_exit(loop, stack);
}

void pp_settling_review(void)
{
    uint64_t budget = pp_settings.check_budget;
    pp_settling.next_review =
        pp_clock.checks +
        (budget && budget < CHECKS_BETWEEN_REVIEWS ? budget : CHECKS_BETWEEN_REVIEWS);
    if (!budget)
        return;
    for (uint32_t depth = 1; depth <= pp_clock.depth; depth++) {
        review_level(depth);
        if (depth == LEVELS_IN_REVIEW && pp_clock.depth > 2 * LEVELS_IN_REVIEW)
            depth = pp_clock.depth - LEVELS_IN_REVIEW;
    }
    pp_quiet_review();
    pp_update_quiet_range();
}
