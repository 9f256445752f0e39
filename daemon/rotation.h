/*
 * Keeps a recorder running, and queues its flushes for the main thread. The recorder is rotated, as
 * a log file is: when it holds needless files, and after a failure, it is replaced together with
 * its workers, caches and descriptors. So nothing grows without bound, and a failure costs only one
 * flush.
 */
#pragma once

#include "daemon/health.h"
#include "db/store.h"

typedef struct {
    uint32_t module; /* an index into the batch's */
    int fd;          /* the flush's own, since the recorder may go first */
    uint64_t edges;
} SampledFile;

typedef struct {
    Batch *batch;
    Segment segment; /* of this batch alone, and without an id */
    GArray *files;   /* SampledFile, for the modules that have edges */
} Flush;

void flush_free(Flush *flush);

typedef struct Rotation Rotation;

/* The target is the configuration's pid, or if that is 0 the set. */
Rotation *rotation_new(const Config *config, TargetSet *set, Health *health);
void rotation_free(Rotation *rotation);

/* With no target named, it does nothing. After a failure, rotation_work() tries again. */
bool rotation_start(Rotation *rotation, GError **error);
/* The last flush is queued when it returns. */
void rotation_stop(Rotation *rotation);

/* Replaces the recorder if it has failed or is due, and gives it the latest rate scale. */
void rotation_work(Rotation *rotation);
/* While stopped: tries the files that stopped a decoder again, and ends any wait for a retry. */
void rotation_forget_failures(Rotation *rotation);
/* Has later flushes carry the source positions that earlier ones did, which were lost. */
void rotation_resend_locations(Rotation *rotation);

/* Readable when a flush may be queued. */
int rotation_fd(const Rotation *rotation);
/* Readable when the recorder has failed; -1 while stopped. */
int rotation_failure_fd(const Rotation *rotation);
/* NULL if none is queued. */
Flush *rotation_take(Rotation *rotation);
/* Whether the recorder has not flushed for so long that it must hang. */
bool rotation_is_stuck(const Rotation *rotation);
