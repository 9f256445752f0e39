/*
 * What a perf.data file says about its records. A file has it before and after them, and a pipe
 * among them.
 */
#pragma once

#include "base/byte_reader.h"
#include "collector/import/input.h"
#include "collector/perf/record.h"

/* Ends of the records that lie past any file. Only a pipe may stop before its end. */
#define END_OF_PIPE UINT64_MAX
#define END_NEVER_WRITTEN (UINT64_MAX - 1)

typedef struct {
    RecordLayout layout;
    bool counts_branches;
    bool is_filtered; /* its stacks leave out some kinds of branch, so they show no paths */
} RecordedEvent;

typedef struct {
    GPtrArray *events;     /* RecordedEvent */
    GHashTable *by_id;     /* the same, by the ids in their records */
    GHashTable *build_ids; /* by path; "" where the recording has several for one */
    char *host;            /* NULL if not known */
    bool lacks_build_ids;  /* the file ends before the build ids that it announces */
} PerfHeader;

/* Leaves the input at the first record, and sets where the records end. */
PerfHeader *perf_header_read(Input *input, uint64_t *end, GError **error);
void perf_header_free(PerfHeader *header);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfHeader, perf_header_free)

/* A struct perf_event_attr and then its ids. */
bool perf_header_add_event(PerfHeader *header, ByteReader bytes);
void perf_header_add_build_ids(PerfHeader *header, ByteReader records);
void perf_header_add_feature(PerfHeader *header, uint64_t feature, ByteReader bytes);

/* NULL only while no event is known. */
const RecordedEvent *perf_header_event(const PerfHeader *header, const void *record);
