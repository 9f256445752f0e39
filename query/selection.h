/* Selecting recordings by time, and saying what a selection covers and leaves out. */
#pragma once

#include "db/snapshot.h"

/*
 * Selects the recordings that reach into [since, until), where 0 leaves an end open. A span that
 * begins in the past and has no end in the future leaves out those that a wrong clock dated ahead.
 */
SegmentFilter query_time_filter(int64_t since_ns, int64_t until_ns, int64_t now_ns);

/* From the first start to the last end of some SegmentSummary; both are 0 if there are none. */
void segments_span(const GArray *segments, int64_t *start_ns, int64_t *end_ns);

/* How many of them reach beyond the filter's times. */
uint32_t segments_partly_outside(const GArray *segments, const SegmentFilter *filter);

/* "2027-01-01 10:00:00 to 2027-01-01 11:00:00". The caller frees it. */
char *segments_describe_span(const GArray *segments);

/* Tells of the segments that the filter's `latest_ns` left out, if there are any. */
void warn_of_future(uint64_t count, const char *where);

/* Tells of the segments that count though they are partly outside, and of those set aside. */
void snapshot_warn_of_selection(const Snapshot *snapshot, const SegmentFilter *filter,
                                const char *path);
