/*
 * Keeps a recorder running. Each serves for one shift, and is then replaced together with its
 * workers, caches and descriptors: so nothing grows, and a failure costs one flush.
 */
#pragma once

#include "daemon/config.h"
#include "recorder/recorder.h"

typedef struct Shifts Shifts;

/* The target is `pid`, or if that is 0 the roster, which stays the caller's. */
Shifts *shifts_new(pid_t pid, TargetSet *roster);
void shifts_free(Shifts *shifts);

/* With no target named, it does nothing. After a failure, shifts_work() tries again. */
bool shifts_start(Shifts *shifts, const Config *config, GError **error);
/* The last harvest is ready when it returns. */
void shifts_stop(Shifts *shifts);

/* Replaces a recorder that has failed or has served its time. */
void shifts_work(Shifts *shifts, const Config *config);
/* Gives the files that stopped a decoder another chance. Only while stopped. */
void shifts_pardon_files(Shifts *shifts);
void shifts_forget_locations(Shifts *shifts);
void shifts_set_appetite(Shifts *shifts, double appetite);

/* Readable when there may be a harvest. */
int shifts_fd(const Shifts *shifts);
/* NULL if none is ready. */
Harvest *shifts_take(Shifts *shifts);

typedef struct {
    const char *source; /* NULL while nothing samples */
    uint64_t failures, skipped_files;
    int64_t heard_ns; /* when the recorder last showed life, by clock_now() */
    char *problem;    /* NULL, or why nothing samples */
} ShiftState;

const ShiftState *shifts_state(const Shifts *shifts);
