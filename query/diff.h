/* Finds the hot paths of two selections of recordings, and compares them. */
#pragma once

#include "query/paths.h"
#include "report/diff/diff.h"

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
