/* SPDX-License-Identifier: MIT */
/*
 * The quiet range: the addresses for which instrumented code skips its hooks. It is empty while any
 * active loop is watched, so every access inside an entry of a watched loop is seen. Between such
 * entries, a missed access only leaves an older time in a tag. The true time and the older one both
 * lie before the next entry, so no dependence within a loop is lost or invented.
 *
 * One thing outside a loop does matter. If its iterations reuse a variable, a read after the loop
 * decides between private and lastprivate. So once a loop that may be parallel is seen to reuse a
 * variable, the variable's region is kept out of the range: all static data, or the part of the
 * stack that the loop's function had. A variable on the heap or in a mapping keeps the range empty.
 * If there had been a quiet period since the loop's earlier entries, the reads after those may
 * have been missed. Its record says so, and depprof/evidence.c then doubts the variable.
 */
#pragma once

#include "depprof/runtime/runtime.h"

INLINE bool is_quiet(uintptr_t address)
{
    return address - pathprof_quiet_start < pathprof_quiet_size;
}

INLINE bool loop_cannot_be_parallel(const LoopRecord *loop)
{
    return loop->blocked || loop->has_static_hazard || loop->hazards;
}

/* Makes the range as wide as the reused variables allow. Returns false if that is empty. */
bool pp_quiet_begin(void);
/* The loop reuses a variable in this region. */
void pp_quiet_note_reuse(uint32_t id, Region region);
/* An entry of a watched loop ends, in a function whose variables lie below `stack`. */
void pp_quiet_note_exit(LoopRecord *loop, uintptr_t stack);
/* Lets go of the variables of loops that have turned out not to be parallel. */
void pp_quiet_review(void);
