/*
 * Decides which of the profiled versions of each source file is the present one, and where it is
 * now. If the file can be read, the hash of its contents decides. If it cannot, the version that
 * ran last is taken.
 */
#pragma once

#include "depprof/findings.h"

/* The arguments are those of snapshot_source_versions() and snapshot_findings(). */
void loop_sources_locate(Findings *findings, const GArray *versions, const GPtrArray *files);
