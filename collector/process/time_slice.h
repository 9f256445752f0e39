/* From Linux 6.12, a thread that wakes takes the CPU at once if it has the shorter time slice. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For the calling thread, and those that it starts. Its policy becomes SCHED_OTHER. */
bool time_slice_set(int64_t slice_ns);
