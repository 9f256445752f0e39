/* Intel's Branch Trace Store on one thread: while it is on, every taken branch goes to a buffer. */
#pragma once

#include "collector/perf/event.h"
#include "collector/process/procfs.h"

typedef struct Tracer Tracer;

/* `type` is that of the PMU intel_bts. It is off at first. The error's code is an errno, or 0. */
Tracer *tracer_open(uint32_t type, TaskId task, GError **error);
void tracer_close(Tracer *tracer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tracer, tracer_close)

TaskId tracer_task(const Tracer *tracer);
void tracer_start(Tracer *tracer);

typedef struct {
    GPtrArray *spans;   /* GArray of BranchEntry, newest first; no path goes from one to the next */
    uint64_t branches;  /* in all of them */
    uint64_t traced_ns; /* of the thread's CPU time */
    bool was_truncated;
} Burst;

/* Stops it, and takes what it has traced. The caller frees the spans. */
Burst tracer_stop(Tracer *tracer);
