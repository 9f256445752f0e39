/* Adds several databases to one, and logs what came of it. */
#pragma once

#include "db/snapshot.h"

/* An input that cannot be read is skipped. Returns whether all were merged. */
bool merge_databases(const char *output, char **inputs, const SegmentFilter *filter);
