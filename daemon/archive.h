/*
 * The daemon's end of the database: a segment for each window, retention, and a bounded backlog for
 * the time when the disk is full or another program holds the lock.
 */
#pragma once

#include "daemon/config.h"
#include "recorder/recorder.h"

typedef struct Archive Archive;

/* Creates the file with mode 0640. */
Archive *archive_open(const char *path, GError **error);
void archive_close(Archive *archive);

/* Takes over the harvest's batch. */
void archive_add(Archive *archive, const Config *config, Harvest *harvest);

/*
 * Commits what waits, one transaction a batch, and keeps the file within its limits. Returns
 * whether it lacks source positions that it was once given.
 */
bool archive_work(Archive *archive, const Config *config);

typedef struct {
    uint64_t commits, failed_commits, waiting, unstored_samples, bytes;
    int64_t last_commit_ns;
    char *problem; /* NULL, or why it cannot write now */
} ArchiveState;

const ArchiveState *archive_state(const Archive *archive);
