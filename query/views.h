/* What `status`, `accuracy`, `report` and `diff` show, gathered from their databases. */
#pragma once

#include "query/paths.h"
#include "report/accuracy.h"
#include "report/diff/diff.h"
#include "report/status/status.h"

/* All but the daemon's health. The query must outlive the result. */
Status *query_status(const Query *query, GError **error);

/* The caller sets `score_count` and each score's `top`, the largest of which is `paths->top`. */
bool query_accuracy(const QueryOptions *options, const char *exact_db, const PathOptions *paths,
                    AccuracyView *view, GError **error);

/* `paths->top` is how many paths and branches to show. `output` is as output_write() takes it. */
bool query_write_page(const QueryOptions *options, const PathOptions *paths, bool with_source,
                      const char *output, GError **error);

typedef struct {
    QueryOptions sides[SIDES];
    PathOptions paths;    /* whose `top` is how many moves to show */
    bool addresses;       /* as in PathsView */
    bool drops_db_remedy; /* the databases were not named with --db, so errors must not advise it */
} DiffOptions;

typedef struct {
    Query *queries[SIDES];
    FoundPaths *paths[SIDES];
    DiffSide sides[SIDES];
    Diff *diff;
} Comparison;

Comparison *query_compare(const DiffOptions *options, GError **error);
void comparison_free(Comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_free)
