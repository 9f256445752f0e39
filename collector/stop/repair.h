/*
 * The kernel treats a ptrace stop like a signal. The recorder keeps away from calls that this would
 * end, but cannot foresee the first of them. These repairs are for that one.
 */
#pragma once

#include "collector/stop/tracee.h"

typedef enum {
    REPAIR_NONE, /* nothing happened to the thread that the kernel does not undo by itself */
    REPAIR_DONE,
    REPAIR_UNFINISHED, /* a transfer was cut short */
} Repair;

/*
 * Does what can be done at once. Whenever the caller dies, the thread's state is a valid one.
 * `seccomp_filters` is how many it had when the stop was judged safe.
 */
Repair repair_tracee(Tracee *tracee, int seccomp_filters);

/*
 * For REPAIR_UNFINISHED: has the thread transfer the rest, and return the sum. That takes as long
 * as the call would have. If the caller dies meanwhile, the thread gets the count of the rest
 * alone.
 */
void repair_finish_transfer(Tracee *tracee);
