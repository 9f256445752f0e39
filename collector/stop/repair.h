/*
 * Undoes what a stop has done to a system call. The recorder avoids threads that make unsafe calls
 * (sleep_history.h), but it cannot foresee a thread's first one.
 *
 * - A call that failed with EINTR has done nothing, and is set to start again.
 * - A call that returned a partial count is followed by calls for the rest (partial_io.h).
 * - An exec that was denied its setuid rights, because the thread was traced, is repeated untraced.
 *
 * A real signal still has its usual effect. Only registers are changed, and never code. The only
 * memory written is the stack of a program that is about to be replaced.
 */
#pragma once

#include "collector/stop/tracee.h"

typedef enum {
    REPAIR_NONE, /* nothing happened to the thread that the kernel does not undo by itself */
    REPAIR_DONE,
    REPAIR_UNFINISHED, /* an I/O call was cut short */
} Repair;

/*
 * Does what can be done at once. Whenever the caller dies, the thread's state is a valid one.
 * `seccomp_filters` is how many it had when the stop was judged safe.
 */
Repair repair_tracee(Tracee *tracee, int seccomp_filters);

/*
 * For REPAIR_UNFINISHED: has the thread read or write the rest, and return the sum. That takes as
 * long as the call would have. If the caller dies meanwhile, the thread gets the count of the rest
 * alone.
 */
void repair_finish_io(Tracee *tracee);
