/*
 * Between the recorder and its tracer, over a SOCK_SEQPACKET socket:
 *
 *     recorder: STOP                 RELEASE
 *     tracer:         [HELD  waits for that, briefly]  DONE
 *
 * A RELEASE that comes too late is ignored.
 */
#pragma once

#include "collector/stop/ptracer.h"

#define PTRACER_NAME "pp-tracer"

typedef struct {
    bool is_release;
    StopRequest stop;
} PtracerRequest;

/* HELD is a ThreadState, and DONE a StopResult. Their sizes tell them apart. */
typedef union {
    ThreadState held;
    StopResult done;
} PtracerReply;

G_STATIC_ASSERT(sizeof(ThreadState) != sizeof(StopResult));
