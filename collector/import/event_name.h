/* What an event counts, from the name by which perf script prints it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The answer that event_counts_branches() gives for the same event in a perf.data file. */
bool event_name_counts_branches(const char *name, size_t length);
