/*
 * Look-ahead through moved text. The interpreter is told which file a copy came from, and takes
 * that on trust. Each trace is then kept only as far as the pages that it ran still equal the file.
 */
#pragma once

#include "collector/pipeline.h"
#include "collector/process/procfs.h"

typedef struct MovedTraces MovedTraces;

/* `sources_fd` holds the decoder's UopSources. */
MovedTraces *moved_traces_new(Pipeline *pipeline, int sources_fd);
void moved_traces_free(MovedTraces *traces);

bool moved_traces_is_copy(MovedTraces *traces, TaskId task, uint64_t address, uint64_t file);

/* NULL if the trace stands as it is, or else what is left of it, which the caller frees. */
Trace *moved_traces_review(MovedTraces *traces, const Trace *trace);
