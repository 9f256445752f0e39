/*
 * Private to db/: removing runs. To drop one run of a source and keep another would forget a
 * dependence and keep the verdict, so a version of a file loses the evidence of all its runs or of
 * none. Each of these returns how many runs and slices went.
 */
#pragma once

#include "db/clocks.h"

/* Versions that a later one has replaced and that last ran over `age_ns` ago, and unfinished runs.
 */
uint32_t loop_runs_remove_by_age(Store *store, Present now, int64_t age_ns);

/* The versions that ran longest ago, until the evidence takes about `bytes` or less. */
uint32_t loop_runs_remove_by_size(Store *store, uint64_t bytes);
