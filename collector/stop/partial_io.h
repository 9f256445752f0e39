/*
 * A blocking read or write that a stop cuts short returns a partial count, which many programs do
 * not expect. This tells such a count from one that the call could have returned anyway, and builds
 * the system call that does the rest.
 */
#pragma once

#include "collector/process/procfs.h"

typedef enum {
    PARTIAL_IO_NATURAL,  /* the count is one that the call may give without a signal too */
    PARTIAL_IO_RESTART,  /* the call has consumed nothing */
    PARTIAL_IO_CONTINUE, /* by partial_io_remainder() */
} PartialIo;

typedef struct {
    SystemCall call;
    int64_t amount; /* what the call returns if it is complete */
} IoRemainder;

PartialIo partial_io_classify(TaskId task, const SystemCall *call, int64_t done);
/* The next piece of `call`, of which `done` units are done. False if there is none. */
bool partial_io_remainder(TaskId task, const SystemCall *call, int64_t done, IoRemainder *rest);
