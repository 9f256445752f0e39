/*
 * Takes the traces of look-ahead to the pipeline, for the lookahead and stop sources alike.
 *
 * A trace that ends at code which is not decoded yet names that code's file by its key. If the
 * pipeline lacks the file, it is opened through the sampled process and added first. Should that
 * fail, the next trace that wants the file tries again.
 */
#pragma once

#include "collector/pipeline.h"

typedef struct TraceResolver TraceResolver;

/* The arguments are those of pipeline_share_code_tables(), which this calls. */
TraceResolver *trace_resolver_new(Pipeline *pipeline, int code_tables_fd, FileKeyer keyer,
                                  void *context);
void trace_resolver_free(TraceResolver *resolver);

/* It may look at the process's mappings and memory, so call it soon after the sample. */
void trace_resolver_add(TraceResolver *resolver, const Trace *trace, TraceWorth worth);
