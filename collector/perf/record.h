/* The kernel's binary records, as they lie in a live ring and in a perf.data file. */
#pragma once

#include <linux/perf_event.h>

#include "collector/perf/event.h"

/* What the attributes of an event decide about its records. */
typedef struct {
    uint64_t sample_type, read_format, branch_sample_type;
    uint64_t period; /* 0 if it varies */
    bool sample_id_all;
    bool asks_for_build_ids;
} RecordLayout;

RecordLayout record_layout(const struct perf_event_attr *attributes);

/* A record is a struct perf_event_header and its body. It may be unaligned. */
struct perf_event_header record_header(const void *record);

/* The event's id, or the time: 0 where the record has none. All of a file's ids lie alike. */
uint64_t record_id(const RecordLayout *layout, const void *record);
uint64_t record_time(const RecordLayout *layout, const void *record);

/* It reads no more than the header's size, which must be that of a header at least. */
void record_parse(const RecordLayout *layout, const void *record, PerfEvent *event);

void format_build_id(char *hex, const uint8_t *bytes, size_t size);
