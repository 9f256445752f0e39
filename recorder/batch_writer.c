#include "recorder/batch_writer.h"

bool batch_writer_open(BatchWriter *writer, const char *database, GError **error)
{
    writer->symbolizer = batch_symbolizer_new();
    writer->store = store_open(database, STORE_WRITE, error);
    return writer->store != NULL;
}

void batch_writer_close(BatchWriter *writer)
{
    batch_symbolizer_free(writer->symbolizer);
    store_close(writer->store);
}

void batch_writer_count(BatchWriter *writer, const Batch *batch)
{
    for (int i = 0; i < COUNTER_COUNT; i++)
        __atomic_fetch_add(&writer->totals[i], batch->counters[i], __ATOMIC_RELAXED);
}

bool batch_writer_store(BatchWriter *writer, const Segment *segment, Batch *batch,
                        Pipeline *pipeline, GError **error)
{
    for (int i = 0; i < COUNTER_COUNT; i++) {
        batch->counters[i] = writer->totals[i] - writer->stored[i];
        writer->stored[i] = writer->totals[i];
    }
    batch_symbolizer_fill(writer->symbolizer, batch, pipeline);
    return store_add(writer->store, segment, batch, error);
}
