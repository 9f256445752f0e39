/* Counts by Clang's pseudo-probes, and by calling context. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct ProbeCounts ProbeCounts;

void probe_counts_free(ProbeCounts *counts);

/* Adds `from`, which may be NULL, with each count multiplied. `*sum` may be NULL at first. */
void probe_counts_add(ProbeCounts **sum, const ProbeCounts *from, double factor);
