/*
 * Counts by Clang's pseudo-probes. They are trees of FunctionInstance, as counts by line are, in
 * which a probe's id stands for the line, and `bytes` is the sum of an instance's own counts.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
    ENTRY_PROBE = 1,
    /* Earlier ones number all blocks of a function before its calls, so their ids do not fit. */
    FIRST_CLANG_WITH_PROBES_IN_ORDER = 19,
};

typedef struct ProbeCounts {
    GArray *functions;             /* ProfiledFunction, sorted as those of a ModuleProfile are */
    bool is_in_order;              /* of a Clang that numbers blocks and calls together */
    struct CallContexts *contexts; /* NULL, but from the query until the probes are counted */
} ProbeCounts;

ProbeCounts *probe_counts_new(void);
void probe_counts_free(ProbeCounts *counts);

/* Appends `from`, which may be NULL, with each count multiplied. `*sum` may be NULL at first. */
void probe_counts_add(ProbeCounts **sum, const ProbeCounts *from, double factor);

/*
 * Sorts the functions, and adds up those that appear twice. One that has several checksums keeps
 * the version that ran most. `counts` may be NULL.
 */
void probe_counts_sort(ProbeCounts *counts);
