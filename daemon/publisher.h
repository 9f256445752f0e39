/*
 * Keeps a JSON profile of each module in a folder. `pathprof export` makes them, one at a time,
 * from descriptors of the very files that were sampled.
 */
#pragma once

#include "daemon/config.h"
#include "recorder/recorder.h"

typedef struct Publisher Publisher;

Publisher *publisher_new(void);
/* Ends an export that is under way. */
void publisher_free(Publisher *publisher);

/* Learns which modules have new samples, and takes the descriptors that it needs. */
void publisher_add(Publisher *publisher, const Config *config, Harvest *harvest);

/* Never waits. It starts the next export only if `may_start`. */
void publisher_work(Publisher *publisher, const Config *config, bool may_start);
/* Readable when an export has ended; -1 if none runs. */
int publisher_fd(const Publisher *publisher);

typedef struct {
    uint64_t written, failed;
    char *problem; /* NULL, or why the last one failed */
} PublisherState;

const PublisherState *publisher_state(const Publisher *publisher);
