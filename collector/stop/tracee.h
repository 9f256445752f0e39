/*
 * One thread, for as long as the calling thread traces it. A caller traces one at a time.
 *
 * No wait here consumes anything. So whenever the caller exits, by choice or because it is killed,
 * the kernel lets the tracee go with its signal or its exit status intact.
 */
#pragma once

#include "collector/process/procfs.h"
#include "collector/stop/x86/abi.h"

typedef enum {
    TRACEE_RUNNING,
    TRACEE_INTERRUPTED, /* at our request */
    TRACEE_SIGNALLED,   /* about to take `signal` */
    TRACEE_GROUP_STOP,
    TRACEE_EXECED,
    TRACEE_AT_CALL, /* entering or leaving a system call */
    TRACEE_RELEASED,
    TRACEE_LOST, /* dead: only the caller's exit lets go of it */
} TraceeState;

typedef struct {
    TaskId task;
    TraceeState state;
    int signal;          /* passed on when it resumes */
    Registers registers; /* as they were when it stopped */
} Tracee;

/* Sets errno on failure. The thread runs on, undisturbed. */
bool tracee_seize(Tracee *tracee, TaskId task);
void tracee_interrupt(Tracee *tracee);

/* Each says whether the tracee is now stopped. */
bool tracee_poll(Tracee *tracee);
bool tracee_wait(Tracee *tracee);
bool tracee_run_to_next_stop(Tracee *tracee);

bool tracee_read_vectors(const Tracee *tracee, SavedVectors *vectors);
bool tracee_set_registers(Tracee *tracee, const Registers *registers);
void tracee_release(Tracee *tracee);
