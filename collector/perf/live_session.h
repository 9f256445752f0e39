/*
 * Takes the records of an EventSet to the pipeline: it reads the rings, sorts the records by time,
 * and hands them to a StackResolver. Where records of mappings may have been missed, such as for a
 * process that was already running, it reads them from /proc.
 */
#pragma once

#include "collector/perf/event_set.h"

typedef struct LiveSession LiveSession;

/* `sampler` gives the layout of the records. The events and the pipeline stay the caller's. */
LiveSession *live_session_new(EventSet *events, struct perf_event_attr sampler, Pipeline *pipeline);
void live_session_free(LiveSession *session);

/* From now on, each branch of a sample weighs the sample's period times `share`. */
void live_session_set_weight(LiveSession *session, double share);

/* Reads the rings for that long. Returns false as soon as `stop_fd` is readable. */
bool live_session_follow(LiveSession *session, double duration_ns, int stop_fd);
/* Passes on all that the rings hold, with no wait for older records. */
void live_session_catch_up(LiveSession *session);

/* Calls event_set_follow_changes(). */
void live_session_follow_changes(LiveSession *session);

/* A stack that came another way. It goes on when the rings are next read. */
void live_session_add_stack(LiveSession *session, const PerfEvent *event);

/* How many samples the kernel has taken, lost ones included. */
uint64_t live_session_samples(const LiveSession *session);
