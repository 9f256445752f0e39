/* The options --since and --until. */
#pragma once

#include "cli/command.h"
#include "db/snapshot.h"

/* As they were typed, or NULL. */
typedef struct {
    char *since, *until;
} TimeOptions;

void time_options_clear(TimeOptions *options);

/* These report wrong use and return false. `suffix` is what follows the options' names. */
bool time_option_check(const Command *command, const char *name, const char *text);
bool time_options_check(const Command *command, const TimeOptions *options, const char *suffix);

/* Of checked options. "Now" stands still, so that every part of a command means the same times. */
SegmentFilter time_options_filter(const TimeOptions *options);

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
