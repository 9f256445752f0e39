/*
 * Gathers exact runs into batches. A run is all the transfers that one thread makes in a row, and
 * may go on from one batch to the next under the same number.
 *
 * A batch needs a count for each transfer and for each range of straight code. Each range ends at a
 * taken branch, so one counter for each pair of a transfer and the range before it gives both.
 */
#pragma once

#include "base/batch.h"

typedef struct RunBuilder RunBuilder;

/* Where one run stands. All zeros is a run that has not begun. */
typedef struct {
    uint32_t number;
    bool has_range;
    CodeAddress range_start; /* the target of its last taken branch */
} ExactRun;

RunBuilder *run_builder_new(void);
void run_builder_free(RunBuilder *builder);

/* A run counts as one sample. */
void run_builder_add(RunBuilder *builder, ExactRun *run, const Transfer *transfer);
void run_builder_count(RunBuilder *builder, Counter counter);

/* About how much memory the next batch takes. */
size_t run_builder_size(const RunBuilder *builder);

/* Everything added since the last call, without modules or locations. */
Batch *run_builder_take(RunBuilder *builder);
