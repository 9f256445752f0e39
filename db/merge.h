/* Adding one database to another. The result is the same in any order, and however often. */
#pragma once

#include "db/snapshot.h"

/* Numbers of segments, and of the runs and slices of db/loops.h. */
typedef struct {
    uint64_t loop_runs_added, loop_runs_known;
    uint64_t added;
    uint64_t known;     /* of the input, which the output held already in that or a later state */
    uint64_t in_future; /* of the input, left out for the filter's `latest_ns` */
    uint64_t replaced;  /* of the output, which the added ones hold too */
    uint64_t set_aside; /* of the output, which queries now leave out for overlapping larger ones */
} Merged;

typedef enum {
    MERGE_DONE,
    MERGE_BAD_INPUT,
    MERGE_BAD_OUTPUT,
} MergeResult;

/*
 * Adds the segments and runs of `in` that the filter selects, in one transaction, and adds their
 * numbers to `merged`. Each is checked as a query would check it. After a failure nothing has
 * changed.
 */
MergeResult store_merge(Store *out, Store *in, const SegmentFilter *filter, Merged *merged,
                        GError **error);
