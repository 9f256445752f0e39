/* One recording in the foreground, of a command or of a running process, from start to summary. */
#pragma once

#include "collector/source.h"
#include "recorder/dump.h"

typedef struct {
    const char *database;
    const SourceType *source; /* NULL for the best that works */
    const char *event;        /* NULL for the best */
    double overhead;
    DumpOptions dump; /* its path is NULL for none */
    bool is_quiet;
    char **command; /* or else: */
    pid_t pid;
    double duration_seconds; /* 0 for no limit */
} RecordingOptions;

typedef struct {
    bool is_stored; /* nothing failed */
    bool is_empty;
    int exec_errno;  /* why the command did not start, or 0 */
    int wait_status; /* the command's; 0 if there was none */
} RecordingResult;

/* It takes over the process's signals and standard input and output, and logs its own failures. */
RecordingResult recording_run(const RecordingOptions *options);
