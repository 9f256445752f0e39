/* SPDX-License-Identifier: MIT */
#include "depprof/runtime/attention.h"

#include "depprof/runtime/edges.h"
#include "depprof/runtime/trackers.h"

enum {
    CHECKS_BETWEEN_REVIEWS = 1 << 14,
    LEVELS_IN_REVIEW = 32, /* at each end of the stack */
    /* A loop of few, long iterations gets more patience: it shows its dependences late. */
    MANY_ITERATIONS = 128,
    FEW_ITERATIONS = 4,
    FIRST_ITERATION_PATIENCE = 2,
    EARLY_EXIT_PATIENCE = 4,
    /* An undecided loop shows nothing until it goes round. It may wait so long for that. */
    WAITING_PATIENCE = 256,
    WAITING_ENTRIES = 1 << 12,
    CELLS_SWEPT_FOR_A_PART = 16,
    FINAL_HAZARDS =
        HAZARD_IO | HAZARD_HIDDEN_STATE | HAZARD_UNINSTRUMENTED | HAZARD_THREADS | HAZARD_ASSEMBLY,
};

Attention pp_attention;

/* The loops that may need a clause for a variable, and where those variables are. */
static uint32_t *reusers, reuser_count, reused_regions;
static uint64_t quiet_periods;
static uintptr_t stack_start = UINTPTR_MAX, stack_end;

void pp_attention_start(void)
{
    reusers = pp_reserve(MAX_LOOPS * sizeof *reusers);
}

/* The past of quiet memory is incomplete anyway, and that of narrow items takes most room. */
static void shed_if_due(void)
{
    static uint64_t allowed;
    if (pp_settings.patience && UNLIKELY(pp_part_count > allowed + pp_settings.patience / 2)) {
        uint64_t effort = pp_tags_shed();
        allowed = pp_part_count + effort / CELLS_SWEPT_FOR_A_PART;
    }
}

void pp_set_quiet_range(void)
{
    if (pp_attention.watched || pathprof_top->suspension == SUSPEND_INNER ||
        pp_settings.tracker == TRACKER_SURVEY ||
        !(pp_attention.unwatched || pp_settings.has_choice) ||
        reused_regions & (1 << REGION_HEAP | 1 << REGION_MAPPED)) {
        pathprof_quiet_size = 0;
        return;
    }
    pp_record->was_quiet = true;
    quiet_periods++;
    /* The range may wrap round, and so leave out only a window of the stack. */
    pathprof_quiet_start = reused_regions & 1 << REGION_STATIC ? pp_heap_start : stack_end;
    pathprof_quiet_size = stack_start - pathprof_quiet_start;
    shed_if_due();
}

static bool cannot_be_parallel(const LoopRecord *loop)
{
    return loop->blocked || loop->unsafe || loop->hazards;
}

static bool needs_later_reads(const LoopRecord *loop)
{
    return !loop->settled && (pp_settings.has_choice || !cannot_be_parallel(loop));
}

static void note_recurrence(const LoopFrame *frame)
{
    LoopRecord *loop = &pp_record->loops[frame->loop];
    if (frame->code->flags & LOOP_HAS_RECURRENCE && (frame->ticks > 2 || loop->max_trips > 1))
        loop->blocked = true;
}

void pp_keep_watching(uint32_t id, Region region)
{
    LoopRecord *loop = &pp_record->loops[id];
    if (loop->settled || loop->reuses & 1 << region)
        return;
    if (!loop->reuses)
        reusers[reuser_count++] = id;
    loop->reuses |= 1 << region;
    reused_regions |= 1 << region;
    if (loop->max_trips && loop->quiet_periods != quiet_periods)
        *(loop->max_trips > 1 ? &loop->late : &loop->late_but_short) |= 1 << region;
}

/* It is unknown for now, but a dependence would make it dependent. */
static bool is_undecided(const LoopRecord *loop)
{
    return !loop->blocked && !(loop->hazards & FINAL_HAZARDS);
}

static bool has_repeated(const LoopFrame *frame)
{
    return frame->ticks > 1 || pp_record->loops[frame->loop].max_trips > 1;
}

static void settle_if_due(const LoopFrame *frame)
{
    LoopRecord *loop = &pp_record->loops[frame->loop];
    if (loop->checks < pp_settings.patience || loop->settled || !cannot_be_parallel(loop))
        return;
    uint64_t iterations = loop->iterations + frame->ticks;
    uint64_t extra = MANY_ITERATIONS / (iterations < FEW_ITERATIONS ? FEW_ITERATIONS : iterations);
    if (is_undecided(loop) && extra < EARLY_EXIT_PATIENCE)
        extra = EARLY_EXIT_PATIENCE;
    if (is_undecided(loop) && !has_repeated(frame) && loop->entries < WAITING_ENTRIES)
        extra = WAITING_PATIENCE;
    if (loop->checks < pp_settings.patience * extra)
        return;
    loop->settled = true;
    loop->settled_at = pp_edges.used;
}

void pp_doze_if_due(LoopFrame *frame)
{
    LoopRecord *loop = &pp_record->loops[frame->loop];
    uint64_t checks = has_repeated(frame)
                          ? pp_clock.checks - pp_clock.levels[frame->level].checks_at_entry
                          : loop->checks;
    if (!pp_settings.patience || checks < pp_settings.patience * FIRST_ITERATION_PATIENCE ||
        frame->ticks > 1 || frame->suspension || !cannot_be_parallel(loop))
        return;
    frame->suspension = is_undecided(loop) ? SUSPEND_INNER : SUSPEND_ALL;
    loop->unwatched++;
    pp_attention.watched--;
    pp_attention.unwatched++;
}

static void wake(LoopFrame *frame)
{
    if (frame->suspension) {
        frame->suspension = SUSPEND_NONE;
        pp_attention.watched++;
        pp_attention.unwatched--;
        pp_set_quiet_range();
    }
}

void pp_go_round(LoopFrame *frame)
{
    LoopRecord *loop = &pp_record->loops[frame->loop];
    if (frame->suspension == SUSPEND_INNER && !loop->was_woken) {
        loop->was_woken = true;
        loop->checks = 0;
        pp_clock.levels[frame->level].checks_before = pp_clock.checks;
    }
    wake(frame);
}

static void review_level(uint32_t depth)
{
    Level *level = &pp_clock.levels[depth];
    if (level->muted)
        return;
    LoopFrame *frame = level->frame;
    pp_record->loops[frame->loop].checks += pp_clock.checks - level->checks_before;
    level->checks_before = pp_clock.checks;
    note_recurrence(frame);
    settle_if_due(frame);
    if (!pp_record->loops[frame->loop].settled) {
        pp_doze_if_due(frame);
    } else {
        wake(frame);
        pp_level_mute(depth);
        frame->watched_ticks = frame->ticks - (frame->ticks > 0);
        frame->skipping = frame->code;
        pp_attention.watched--;
        pp_attention.unwatched++;
    }
}

static void add_window(const LoopRecord *loop)
{
    reused_regions |= loop->reuses;
    if (loop->stack_end && loop->stack_start < stack_start)
        stack_start = loop->stack_start;
    if (loop->stack_end > stack_end)
        stack_end = loop->stack_end;
}

void pp_after_watching(const LoopFrame *frame, uintptr_t stack)
{
    LoopRecord *loop = &pp_record->loops[frame->loop];
    note_recurrence(frame);
    /* No review may ever meet a short loop. One that is active further out is left to those. */
    if (pp_settings.patience && loop->active == 1)
        settle_if_due(frame);
    if (!loop->max_trips)
        loop->quiet_periods = quiet_periods;
    if (!(loop->reuses & 1 << REGION_STACK) || !needs_later_reads(loop))
        return;
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (!loop->stack_end || here < loop->stack_start)
        loop->stack_start = here;
    if (stack > loop->stack_end)
        loop->stack_end = stack;
    add_window(loop);
}

static void review_reusers(void)
{
    reused_regions = stack_end = 0;
    stack_start = UINTPTR_MAX;
    for (uint32_t i = reuser_count; i-- > 0;) {
        if (needs_later_reads(&pp_record->loops[reusers[i]]))
            add_window(&pp_record->loops[reusers[i]]);
        else
            reusers[i] = reusers[--reuser_count];
    }
}

void pp_review(void)
{
    pp_attention.next_review = pp_clock.checks + CHECKS_BETWEEN_REVIEWS;
    pp_record->checks = pp_clock.checks;
    pp_record->work = pathprof_work;
    if (!pp_settings.patience)
        return;
    if (pp_settings.patience < CHECKS_BETWEEN_REVIEWS)
        pp_attention.next_review = pp_clock.checks + pp_settings.patience;
    for (uint32_t depth = 1; depth <= pp_clock.depth; depth++) {
        review_level(depth);
        if (depth == LEVELS_IN_REVIEW && pp_clock.depth > 2 * LEVELS_IN_REVIEW)
            depth = pp_clock.depth - LEVELS_IN_REVIEW;
    }
    review_reusers();
    pp_set_quiet_range();
}
