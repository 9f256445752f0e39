/* Adds several databases to one, and logs what came of it. */
#pragma once

#include "db/snapshot.h"

/*
 * An input that cannot be read is skipped. Returns whether all were merged. Unless `keeps_mode`,
 * the output is made no more readable than its inputs.
 */
bool merge_databases(const char *output, char **inputs, const SegmentFilter *filter,
                     bool keeps_mode);
