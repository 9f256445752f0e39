/*
 * Look-ahead through text that a program has copied, mostly to huge pages (process/moved_text.h).
 *
 * When a trace meets code without a file, we search for the file that it was copied from, and
 * publish that in the code tables. The interpreter then runs the file's micro-ops there, on
 * trust, and lists the segment in the trace as unproven. We compare each page that such a trace ran
 * through with the file, and cut the trace at the first that differs. So a wrong match, or a page
 * that was patched later, never gives a wrong branch. Only one thread may use a MovedTraces.
 */
#pragma once

#include "collector/pipeline.h"
#include "collector/process/procfs.h"

typedef struct MovedTraces MovedTraces;

MovedTraces *moved_traces_new(Pipeline *pipeline);
void moved_traces_free(MovedTraces *traces);

/* Whether the file that is mapped there only holds text that was moved from another. */
bool moved_traces_is_copy(MovedTraces *traces, TaskId task, uint64_t address, uint64_t file);

/* NULL if the trace stands as it is, or else what is left of it, which the caller frees. */
Trace *moved_traces_review(MovedTraces *traces, const Trace *trace);
