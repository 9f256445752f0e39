/* Scores the paths that are estimated from one database against the exact recording in another. */
#pragma once

#include "query/paths.h"
#include "report/accuracy.h"

/* The caller sets `score_count` and the `top` of each score. `paths->top` is the largest of those.
 */
bool query_accuracy(const QueryOptions *options, const char *exact_db, const PathOptions *paths,
                    AccuracyView *view, GError **error);
