/* Loop runs, which are runs of instrumented programs, each kept whole: see "Loops" in
 * docs/database.md. */
#pragma once

#include "base/loop_run.h"
#include "db/snapshot.h"

/* The source by which a merge's filter selects them. */
#define LOOP_RUN_SOURCE "deps"

/* In one transaction. `*is_new` is false if the database holds that slice of that run already. */
bool store_add_loop_run(Store *store, const LoopRun *run, const RunEvidence *evidence, bool *is_new,
                        GError **error);

/* LoopRun, oldest first, whatever the snapshot's filter. The caller frees it. */
GArray *snapshot_loop_runs(Snapshot *snapshot, GError **error);

/* Of one of those. The caller clears them, also after a failure. */
bool snapshot_run_evidence(Snapshot *snapshot, const LoopRun *run, RunEvidence *evidence,
                           GError **error);

/* SourceVersion of the runs that have all their slices, each once. The latest to run comes last. */
GArray *snapshot_source_versions(Snapshot *snapshot, GError **error);
