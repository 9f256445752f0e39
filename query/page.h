/* Writes the HTML page of a database's samples, its loops, or both. */
#pragma once

#include "query/paths.h"

/* `paths->top` is how many paths and branches to show. `output` is as output_write() takes it. */
bool query_write_page(const QueryOptions *options, const PathOptions *paths, bool with_source,
                      const char *output, GError **error);
