/* The hot paths and the superblocks of a query whose profile has been read. */
#pragma once

#include "compiler/probes/call_contexts.h"
#include "compiler/profile/module_profile.h"
#include "estimator/exact.h"
#include "estimator/model.h"
#include "query/query.h"
#include "report/cfg/code_map.h"
#include "report/paths/paths.h"

typedef struct {
    const char *function; /* keep the paths with an edge in it; NULL for all */
    Scope scope;
    uint32_t length, top;
    Method method;
    bool must_estimate;     /* even from exact recordings, whose paths are otherwise counted */
    bool with_correlations; /* also find the branches that earlier ones predict */
} PathOptions;

typedef struct {
    HotPaths hot;         /* perhaps none */
    PathsView view;       /* of those; the caller sets `top` and `addresses` */
    GArray *correlations; /* Correlation, or NULL if they were not asked for */
} FoundPaths;

/* The query must outlive the result. */
FoundPaths *query_find_paths(Query *query, const PathOptions *options, GError **error);
void found_paths_free(FoundPaths *found);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FoundPaths, found_paths_free)

/* Fails, with the cause, if the recordings hold no edge. */
bool query_check_edges(const Query *query, GError **error);
/* Fails, with the cause, if no path was found. */
bool query_check_paths(const Query *query, const FoundPaths *found, GError **error);

/* Superblock: at least one. `function` may be NULL. */
GArray *query_superblocks(Query *query, const char *function, uint32_t growth_percent,
                          GError **error);

CodeMap *query_code_map(Query *query, GError **error);

/* The steps of those, for the other files of this folder. */

/* Puts the options in the estimator's terms. The arrays of flags in `paths` stay the query's. */
bool query_bind_paths(Query *query, const PathOptions *options, PathQuery *paths, GError **error);

/* Of the samples that hold a transfer which `useful` flags, or of all if that is NULL. */
Model *query_model(Query *query, const uint8_t *useful, size_t capacity_steps, GError **error);

/*
 * Gathers the calling contexts of the query's module for module_file_annotate(), if the file at
 * `path`, which may be NULL, has pseudo-probes.
 */
bool query_call_contexts(Query *query, const ModuleProfile *profile, const char *path,
                         CallContexts **result, GError **error);

/* model_top_paths(), with a line of progress. */
HotPaths query_estimate(const Model *model, Method method, const PathQuery *paths);

/* Counts the paths of the exact recordings. `paths` must outlive the result. */
ExactCounter *query_count_exactly(Query *query, const PathQuery *paths, GError **error);

/* The superblocks of the query's module. */
GArray *query_form_superblocks(Query *query, const Model *model, uint32_t growth_percent,
                               GError **error);
