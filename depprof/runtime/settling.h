/* SPDX-License-Identifier: MIT */
/*
 * Which loops are still worth watching. An irregular program spends most of its time in loops that
 * showed a blocking dependence or a hazard long ago. While all the active loops are of that kind,
 * the hooks can be skipped (see quiet.h). There are two ways for a loop to stop being watched.
 *
 * A loop that cannot be parallel is *settled*, for good, once it has had a budget of checks. The
 * budget lets it collect the dependences that a user will want to see. It is larger for a loop of
 * few iterations, which shows them late, and for an *undecided* loop: one that is unknown so far,
 * as for an early exit, and that a dependence would turn into a dependent one.
 *
 * A first iteration can show no carried dependence, and may be most of the run. So an entry that
 * has used up a budget in its first iteration is *suspended* until its second begins. An undecided
 * loop is suspended only inside its inner loops, because its own statements are cheap to watch and
 * are the likely sources of the dependence that decides it.
 *
 * Neither can make a loop look parallel. Both apply only to loops that cannot be, and they count
 * iterations as unwatched, which forbids that verdict in every database that holds the run. And a
 * loop that may be parallel keeps the quiet range empty, whatever lies around or inside it.
 */
#pragma once

#include "depprof/runtime/runtime.h"

typedef struct {
    uint32_t watched, unwatched; /* active loops; a suspended one is unwatched */
    uint64_t next_review;        /* in checks */
} Settling;

SHARED Settling pp_settling;

/* Due when either count reaches or leaves 0, and when the top frame's suspension changes. */
void pp_update_quiet_range(void);
/* Settles or suspends the active loops that are due. */
void pp_settling_review(void);
void pp_suspend_if_due(LoopFrame *frame);
/* A suspended entry begins its second iteration. */
void pp_resume(LoopFrame *frame);
/* An entry of a watched loop ends, in a function whose variables lie below `stack`. */
void pp_settling_note_exit(const LoopFrame *frame, uintptr_t stack);
