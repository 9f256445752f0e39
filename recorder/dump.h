/*
 * Writes a recording's stacks as `perf script -F brstack --show-mmap-events` would. Batches hold no
 * process's addresses, so all modules are given a place in one made-up process.
 */
#pragma once

#include "collector/pipeline.h"
#include "db/store.h"

enum {
    DUMP_MAX_DEPTH = 4096,
};

typedef struct {
    const char *path;
    uint32_t depth; /* the most branches in a stack; 0 for the default */
    double period;  /* taken branches from one sample of an exact run to the next; 0 takes all */
} DumpOptions;

typedef struct Dump Dump;

/* The file keeps what it held until there is a stack to write. */
Dump *dump_open(const DumpOptions *options, GError **error);
void dump_free(Dump *dump);

/* `batch` is the last that was taken from the pipeline, which reads its modules' headers. */
bool dump_add(Dump *dump, const Segment *segment, const Batch *batch, Pipeline *pipeline,
              GError **error);

/* Fails if no stack was written. */
bool dump_finish(const Dump *dump, GError **error);
