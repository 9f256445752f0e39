/* Derives the counts by pseudo-probe from those by address. */
#pragma once

#include "binary/probes/probe_records.h"
#include "compiler/probes/call_contexts.h"

/* `sources` gives each function its file. `contexts` may be NULL. NULL if no probe ran. */
ProbeCounts *probe_trees_count(const ModuleProfile *profile, ProbeMap *map,
                               const SourceMap *sources, const CallContexts *contexts);
