/* Transfers that a signal cuts short, and the calls that do the rest of them. */
#pragma once

#include "collector/process/procfs.h"

typedef enum {
    CUT_NONE,      /* the count is one that the call may give without a signal too */
    CUT_RESTARTS,  /* the call has consumed nothing */
    CUT_CONTINUES, /* by remainder_after() */
} Cut;

typedef struct {
    SystemCall call;
    int64_t amount; /* what the call returns if it is complete */
} Remainder;

Cut remainder_find_cut(TaskId task, const SystemCall *call, int64_t done);
/* The next piece of `call`, of which `done` units are done. False if there is none. */
bool remainder_after(TaskId task, const SystemCall *call, int64_t done, Remainder *rest);
