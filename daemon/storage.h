/*
 * The daemon's end of the database: a segment for each window of time, and retention. While the
 * disk is full or another program holds the lock, batches wait in a backlog of bounded size and
 * age.
 */
#pragma once

#include "daemon/health.h"
#include "db/store.h"

typedef struct Storage Storage;

/* Creates the file with mode 0640. */
Storage *storage_open(const Config *config, Health *health, GError **error);
void storage_close(Storage *storage);

/* Takes over the batch, and puts it in the backlog. `segment` describes that batch alone. */
void storage_add(Storage *storage, Batch *batch, Segment segment);

/*
 * Commits the backlog, one transaction a batch, and keeps the file within its limits. Returns true,
 * once, if the database may have lost source positions that it was given.
 */
bool storage_work(Storage *storage);
