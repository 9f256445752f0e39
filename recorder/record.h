/* `pathprof record`: one recording of a command or of a running process, from start to summary. */
#pragma once

#include "collector/source.h"
#include "recorder/dump.h"

typedef struct {
    const char *database;
    const SourceType *source; /* NULL for the best that works */
    const char *event;        /* NULL for the source's default */
    double overhead;
    DumpOptions dump; /* its path is NULL for none */
    bool is_quiet;
    char **command; /* or else: */
    pid_t pid;
    int64_t duration_ns; /* 0 for no limit */
} RecordOptions;

/*
 * Takes over the process's signals and standard input and output, and logs its own failures. It
 * returns the exit status. If a signal ended the command, it ends this process by the same.
 */
int record_run(const RecordOptions *options);

/* Returns a pidfd for the process that --pid names, or -1. */
int record_open_process(pid_t pid, GError **error);
