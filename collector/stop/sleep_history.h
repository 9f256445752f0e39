/*
 * Whether a thread may be stopped, going by how it has slept.
 *
 * A stop ends some calls early, and all but a few of those are calls that sleep. So a thread is
 * stopped only if it has not slept for a while, or has been seen to sleep only in calls that the
 * kernel restarts. Any other call is fragile. Unless it is a plain wait, which is easily repaired,
 * the recorder then keeps away altogether, for a time that doubles whenever it proves too short.
 *
 * Times here are the thread's own CPU time.
 */
#pragma once

#include "collector/process/procfs.h"

typedef struct {
    int64_t sleeps;      /* how many it has, unless it has slept since the last verdict */
    int64_t quiet_since; /* it has not slept since then */
    int safe_sleeps;     /* seen since the last fragile call */
    int64_t keep_away_until, keep_away_ns;
} Caution;

typedef enum {
    CAUTION_SAFE,
    CAUTION_UNPROVEN, /* it has slept lately, and perhaps in a fragile call */
    CAUTION_FRAGILE,
} Verdict;

typedef enum {
    SLEEP_UNSEEN, /* it is awake */
    SLEEP_SAFE,
    SLEEP_FRAGILE_WAIT, /* a stop would end it with EINTR, before it has done anything */
    SLEEP_FRAGILE,
} Sleep;

/* `state` is the thread's, as /proc gave it a moment ago. */
Sleep caution_classify_sleep(TaskId task, char state);

/* Tell it of each sleep once. */
void caution_note_sleep(Caution *caution, Sleep sleep, int64_t cpu_ns);
/* For a thread that is unproven. A single look seldom meets a sleep of a few microseconds. */
void caution_watch_for_sleep(Caution *caution, TaskId task, int64_t cpu_ns);
/* A stop counts as a sleep in /proc. */
void caution_note_stop(Caution *caution);

Verdict caution_judge(Caution *caution, const TaskStatus *status, int64_t cpu_ns);
