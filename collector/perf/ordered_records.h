/*
 * Puts records from several CPUs' rings in the order of time, so that a sample meets the mappings
 * of its moment. This is the algorithm of perf's own ordered events.
 *
 * A round is one pass over all rings. A record that one round misses was written after that round
 * began, and so after every record of the round before. At the end of a round it is therefore safe
 * to pass on all records up to the newest time of the round before. Past a bound on memory, the
 * oldest records go on without that proof.
 */
#pragma once

#include "collector/perf/record.h"

typedef struct OrderedRecords OrderedRecords;

typedef bool (*RecordVisitor)(const void *record, void *context, GError **error);

OrderedRecords *ordered_records_new(RecordVisitor visit, void *context);
void ordered_records_free(OrderedRecords *order);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrderedRecords, ordered_records_free)

/* Copies the record. One with time 0 is passed on at once. */
bool ordered_records_add(OrderedRecords *order, uint64_t time, const void *record, GError **error);
bool ordered_records_end_round(OrderedRecords *order, GError **error);
bool ordered_records_finish(OrderedRecords *order, GError **error);
