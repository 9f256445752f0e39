/* SPDX-License-Identifier: MIT */
/* The active loops of the one thread that is profiled, and which of them are watched. */
#pragma once

#include "depprof/runtime/attention.h"

#pragma GCC visibility push(hidden)

typedef enum {
    THREAD_FOREIGN,
    THREAD_READY,
    THREAD_BUSY, /* in a hook; so the caller of another hook is a signal handler */
} ThreadState;

extern PER_THREAD ThreadState pp_state;
extern volatile bool pp_interrupted;
extern uint32_t pp_binding_count;

INLINE bool begin_hook(void)
{
    if (UNLIKELY(pp_state != THREAD_READY)) {
        if (pp_state == THREAD_BUSY)
            pp_interrupted = true;
        return false;
    }
    pp_state = THREAD_BUSY;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
}

INLINE void end_hook(void)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    pp_state = THREAD_READY;
}

/* False if the stack is full, which ends the profile and the hook. */
bool pp_enter(LoopCode *code, LoopFrame *frame);
void pp_leave(LoopFrame *frame, LoopExit how, uintptr_t stack);
void pp_note_elsewhere(LoopCode *code);

#pragma GCC visibility pop
