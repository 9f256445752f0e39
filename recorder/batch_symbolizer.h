/*
 * Gives each batch of one pipeline the source positions of the addresses that no earlier batch had.
 * The database keeps them, so that queries work after the program's file has gone.
 */
#pragma once

#include "collector/pipeline.h"

typedef struct BatchSymbolizer BatchSymbolizer;

BatchSymbolizer *batch_symbolizer_new(void);
void batch_symbolizer_free(BatchSymbolizer *symbolizer);

/* Later batches get positions as if there had been no earlier ones. */
void batch_symbolizer_forget(BatchSymbolizer *symbolizer);

/*
 * `batch` is the last that was taken from the pipeline. Damaged debug information costs only names,
 * so it is logged and is no failure.
 */
void batch_symbolizer_fill(BatchSymbolizer *symbolizer, Batch *batch, Pipeline *pipeline);
