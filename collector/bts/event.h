/* Intel's Branch Trace Store on one thread: while it is on, every taken branch goes to a buffer. */
#pragma once

#include "collector/perf/event.h"

typedef struct BtsEvent BtsEvent;

/* `type` is that of the PMU intel_bts. It is off at first. The error's code is an errno, or 0. */
BtsEvent *bts_event_open(uint32_t type, pid_t tid, GError **error);
void bts_event_close(BtsEvent *event);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BtsEvent, bts_event_close)

typedef struct {
    GPtrArray *spans;   /* GArray of BranchEntry, newest first; no path goes from one to the next */
    uint64_t branches;  /* in all of them */
    uint64_t traced_ns; /* of the thread's CPU time */
    bool was_truncated;
} BtsBurst;

/* Traces the thread for that long. The caller frees the spans. */
BtsBurst bts_event_trace(BtsEvent *event, int64_t duration_ns);
