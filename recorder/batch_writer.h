/*
 * Writes the batches of `record` or `import` to a database. A run that finds no branch must leave
 * no segment behind, so the caller counts every batch but stores only those from the first branch
 * on. The counters of a batch that was not stored go with the next one that is.
 */
#pragma once

#include "db/store.h"
#include "recorder/batch_symbolizer.h"

/* All zero until it is opened. */
typedef struct {
    Store *store;
    BatchSymbolizer *symbolizer;
    uint64_t totals[COUNTER_COUNT]; /* another thread may read one with an atomic load */
    uint64_t stored[COUNTER_COUNT]; /* the part of the totals that the database has */
} BatchWriter;

bool batch_writer_open(BatchWriter *writer, const char *database, GError **error);
void batch_writer_close(BatchWriter *writer);

void batch_writer_count(BatchWriter *writer, const Batch *batch);
/* Symbolizes the batch that was counted last, and adds it to the segment. */
bool batch_writer_store(BatchWriter *writer, const Segment *segment, Batch *batch,
                        Pipeline *pipeline, GError **error);
