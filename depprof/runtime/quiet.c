/* SPDX-License-Identifier: MIT */
#include "depprof/runtime/quiet.h"

#include "depprof/runtime/record.h"

/* The loops that reuse variables, and the union of their regions and their parts of the stack. */
static uint32_t reusers[MAX_LOOPS], reuser_count, reused_regions;
static uintptr_t stack_start = UINTPTR_MAX, stack_end;
static uint64_t quiet_periods;

bool pp_quiet_begin(void)
{
    if (reused_regions & (1 << REGION_HEAP | 1 << REGION_MAPPED))
        return false;
    pp_record->was_quiet = true;
    quiet_periods++;
    /* The range may wrap round, and so leave out only a window of the stack. */
    pathprof_quiet_start = reused_regions & 1 << REGION_STATIC ? pp_heap_start : stack_end;
    pathprof_quiet_size = stack_start - pathprof_quiet_start;
    return true;
}

void pp_quiet_note_reuse(uint32_t id, Region region)
{
    LoopRecord *loop = &pp_record->loops[id];
    if (loop->settled || loop->reuses & 1 << region)
        return;
    if (!loop->reuses)
        reusers[reuser_count++] = id;
    loop->reuses |= 1 << region;
    reused_regions |= 1 << region;
    if (loop->max_trips && loop->quiet_periods != quiet_periods)
        *(loop->max_trips > 1 ? &loop->missed_reads : &loop->missed_after_one_trip) |= 1 << region;
}

/* A loop that the user chose gets its clauses even if another variable blocks it. */
static bool needs_later_reads(const LoopRecord *loop)
{
    return !loop->settled && (pp_settings.has_choice || !loop_cannot_be_parallel(loop));
}

static void keep_out_of_range(const LoopRecord *loop)
{
    reused_regions |= loop->reuses;
    if (loop->stack_end && loop->stack_start < stack_start)
        stack_start = loop->stack_start;
    if (loop->stack_end > stack_end)
        stack_end = loop->stack_end;
}

void pp_quiet_note_exit(LoopRecord *loop, uintptr_t stack)
{
    if (!loop->max_trips)
        loop->quiet_periods = quiet_periods;
    if (!(loop->reuses & 1 << REGION_STACK) || !needs_later_reads(loop))
        return;
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (!loop->stack_end || here < loop->stack_start)
        loop->stack_start = here;
    if (stack > loop->stack_end)
        loop->stack_end = stack;
    keep_out_of_range(loop);
}

void pp_quiet_review(void)
{
    reused_regions = stack_end = 0;
    stack_start = UINTPTR_MAX;
    for (uint32_t i = reuser_count; i-- > 0;) {
        if (needs_later_reads(&pp_record->loops[reusers[i]]))
            keep_out_of_range(&pp_record->loops[reusers[i]]);
        else
            reusers[i] = reusers[--reuser_count];
    }
}
