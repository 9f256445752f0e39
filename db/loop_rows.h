/* Private to db/: the rows of one run, within a transaction that the caller holds. */
#pragma once

#include "db/clocks.h"
#include "db/loops.h"

GArray *loop_runs_list(Store *store);
RunEvidence loop_run_read(Store *store, const LoopRun *run);

/*
 * Whether the run is to be written. Of two attempts at one slice the earlier counts, whichever
 * arrives first, so this may remove the other.
 */
bool loop_run_make_room(Store *store, const LoopRun *run);
void loop_run_write(Store *store, const LoopRun *run, ClockStamp stamp,
                    const RunEvidence *evidence);
void loop_run_remove(Store *store, int64_t row);
