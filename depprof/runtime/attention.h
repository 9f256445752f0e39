/* SPDX-License-Identifier: MIT */
/*
 * What is worth watching. A loop that can no longer be parallel is settled once it has had its
 * share of checks. While all active loops are settled or not chosen, the code skips its hooks,
 * except near variables whose later reads decide between private and lastprivate.
 */
#pragma once

#include "depprof/runtime/levels.h"

#pragma GCC visibility push(hidden)

typedef struct {
    uint32_t watched, unwatched; /* active loops */
    uint64_t next_review;        /* in checks */
} Attention;

extern Attention pp_attention;

INLINE bool is_quiet(uintptr_t address)
{
    return address - pathprof_quiet_start < pathprof_quiet_size;
}

void pp_attention_start(void);
/* Due whenever either count reaches or leaves 0, or a dozing loop becomes or stops being the top.
 */
void pp_set_quiet_range(void);
/* Stops watching the loops whose verdict nothing more can change. */
void pp_review(void);
/*
 * A loop that cannot be parallel may still turn out dependent, but not in first iterations, which
 * may be most of the run. So after enough of those it waits for a second.
 */
void pp_doze_if_due(LoopFrame *frame);
/* That second iteration begins. The first time, an undecided loop gets its patience anew. */
void pp_go_round(LoopFrame *frame);
/* The loop reuses a variable there, so what reads it afterwards must be seen. */
void pp_keep_watching(uint32_t id, Region region);
/* As an entry of a loop ends, in a function whose variables lie below `stack`. */
void pp_after_watching(const LoopFrame *frame, uintptr_t stack);

#pragma GCC visibility pop
