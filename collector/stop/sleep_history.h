/*
 * Whether a thread may be stopped, going by how it has slept.
 *
 * A stop ends some system calls early, and nearly all of those are calls that sleep. A call is safe
 * if the kernel restarts it unnoticed, and otherwise unsafe. A thread is stopped only if it has not
 * slept for a while, or has been seen several times in safe calls and in no unsafe one since.
 *
 * After an unsafe call the recorder also backs off from the thread, for a time that doubles
 * whenever it proves too short. Plain waits such as epoll_wait are exempt, because their repair is
 * simple.
 *
 * All times here are the thread's own CPU time.
 */
#pragma once

#include "collector/process/procfs.h"

typedef struct {
    int64_t sleeps;      /* its voluntary context switches when last judged, plus our stops since */
    int64_t quiet_since; /* it has not slept since then */
    int safe_sleeps;     /* seen since the last unsafe call */
    int64_t back_off_until, back_off_ns;
} SleepHistory;

typedef enum {
    SAFETY_PROVEN,
    SAFETY_UNPROVEN, /* it has slept lately, and perhaps in an unsafe call */
    SAFETY_BACKING_OFF,
} StopSafety;

typedef enum {
    SLEEP_UNSEEN, /* it is awake */
    SLEEP_SAFE,
    SLEEP_UNSAFE_WAIT, /* a stop would end it with EINTR, before it has done anything */
    SLEEP_UNSAFE,
} SleepKind;

/* `state` is the thread's, as /proc gave it a moment ago. */
SleepKind sleep_classify(TaskId task, char state);

/* Tell it of each sleep once. */
void sleep_history_note_sleep(SleepHistory *history, SleepKind sleep, int64_t cpu_ns);
/* Looks at the thread many times, since one look seldom meets a sleep of a few microseconds. */
void sleep_history_watch_for_sleep(SleepHistory *history, TaskId task, int64_t cpu_ns);
/* A stop counts as a sleep in /proc. */
void sleep_history_note_stop(SleepHistory *history);

StopSafety sleep_history_judge(SleepHistory *history, const TaskStatus *status, int64_t cpu_ns);
