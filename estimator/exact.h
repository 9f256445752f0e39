/*
 * Exact path counts from complete runs, which are fed in pieces. Time follows the number of steps,
 * and memory the number of distinct paths (about 70 bytes each, whatever their length).
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/transfer.h"
#include "estimator/hot_path.h"

enum {
    EXACT_MAX_DISTINCT_PATHS = 1 << 26,
};

typedef struct ExactCounter ExactCounter;

/*
 * The transfers and the query's flags must outlive the counter. Among query->tail_calls, flag the
 * jumps that end longjmp and exceptions too: like every jump to another function, they end a path.
 */
ExactCounter *exact_counter_new(const Transfer *transfers, const PathQuery *query);
void exact_counter_free(ExactCounter *counter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ExactCounter, exact_counter_free)

/* An ExactRunVisitor, whose context is the counter. Threads may take turns. */
void exact_counter_add(uint32_t thread, const uint32_t *steps, size_t step_count, void *context);

/*
 * The query's top paths, which the caller clears; ties keep the order in which they first ran.
 * Fails if there were more than EXACT_MAX_DISTINCT_PATHS.
 */
bool exact_counter_top(const ExactCounter *counter, HotPaths *result, GError **error);

/* How often the path of query->length edges ran. */
uint64_t exact_counter_count(const ExactCounter *counter, const uint32_t *edges);

/* How many different paths of allowed edges ran. */
size_t exact_counter_distinct(const ExactCounter *counter);

uint32_t exact_counter_length(const ExactCounter *counter);
