/* Adds up counts by pseudo-probe. */
#pragma once

#include "compiler/profile/module_profile.h"

enum {
    ENTRY_PROBE = 1,
    /* Earlier ones number all blocks of a function before its calls, so their ids do not fit. */
    FIRST_CLANG_WITH_PROBES_IN_ORDER = 19,
};

/* Appends `from`, which may be NULL. `*sum` may be NULL at first. */
void probe_counts_add(ProbeCounts **sum, const ProbeCounts *from);

/*
 * Sorts the functions, and adds up those that appear twice. One that has several checksums keeps
 * the version that ran most. `counts` may be NULL.
 */
void probe_counts_sort(ProbeCounts *counts);
