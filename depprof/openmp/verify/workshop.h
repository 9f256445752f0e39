/*
 * Copies of the user's folder, in which their commands build and run the program. Whichever copy
 * is at work lies at one path, so that paths in a build's files and in the output stay the same.
 */
#pragma once

#include <stdint.h>

#include "depprof/openmp/verify/results.h"

typedef struct Workshop Workshop;

typedef enum {
    COPY_KEPT,
    COPY_TRIAL,
} Copy;

/* Makes the kept copy. It takes over the process's signals; one of them makes every call fail. */
Workshop *workshop_open(const char *folder, GError **error);
void workshop_close(Workshop *workshop);

/* The signal that came, or 0. */
int workshop_signal(const Workshop *workshop);

/* The trial copy begins as the kept one, with this one file changed. */
bool workshop_begin_trial(Workshop *workshop, const char *name, const GString *text,
                          GError **error);
bool workshop_keep_trial(Workshop *workshop, GError **error);

typedef struct {
    char *complaint;   /* the line that says why it failed, or NULL if it did not */
    bool made_threads; /* a file that it wrote calls an OpenMP library */
} Build;

bool workshop_build(Workshop *workshop, Copy copy, const char *command, Build *build,
                    GError **error);

typedef struct {
    const char *command;
    unsigned threads; /* 0 to leave it to OpenMP */
    int64_t limit_ns; /* 0 for none, unless it is slowed */
    bool is_slowed;   /* it is kept stopped for most of the time */
} RunOrder;

/* Afterwards the copy is as it was. A run past its limit is killed. */
Results *workshop_run(Workshop *workshop, Copy copy, const RunOrder *order, GError **error);
