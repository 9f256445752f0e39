/* One flush, on its way from a recorder to an owner that stores it in its own time. */
#pragma once

#include "db/store.h"
#include "recorder/locator.h"

typedef struct {
    uint32_t module; /* an index into the batch's */
    int fd;          /* the harvest's own */
    uint64_t edges;
} SampledFile;

typedef struct {
    Batch *batch;
    Segment segment; /* of this batch alone, and without an id */
    GArray *files;   /* SampledFile, for the modules that have edges */
} Harvest;

/* Takes over the batch. */
Harvest *harvest_new(Batch *batch, Segment segment, ModuleFd module_fd, void *context);
void harvest_free(Harvest *harvest);
