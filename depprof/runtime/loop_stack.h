/* SPDX-License-Identifier: MIT */
/*
 * The hooks of loops, and the stack of those that are active. A function reads pathprof_top as it
 * starts, and names the frame of each of its loops by that loop's depth above it. So a hook can
 * tell that longjmp or an exception has left loops without their hooks: the top is too high.
 */
#pragma once

#include "depprof/runtime/runtime.h"

/*
 * Enters a loop, and makes sure that the clock can then tick so often. Returns false if the stack
 * is full, which ends both the profile and the hook.
 */
bool pp_enter(LoopCode *code, LoopFrame *frame, uint32_t ticks);
void pp_leave(LoopFrame *frame, LoopExit how, uintptr_t stack);
/* For a hook that must do nothing. If that is because of its thread, the loop becomes unknown. */
void pp_note_ignored_loop(LoopCode *code);
