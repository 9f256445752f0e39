/* Turns a query into a Feedback, from which every format of `export` is written. */
#pragma once

#include "compiler/sources.h"
#include "query/query.h"

typedef struct {
    bool raw;           /* leave the counts as they were observed */
    size_t model_steps; /* the bound of the model that paths are estimated from; 0 for no paths */
} FeedbackOptions;

/*
 * Reads the profile of the query's one module. The result has no functions yet. *file gets the
 * module's file, or NULL if that is gone.
 */
Feedback *query_feedback(Query *query, FeedbackOptions options, ModuleFile **file, GError **error);

/* One without counts, if the database holds loops and no samples; else NULL. */
Feedback *query_feedback_for_loops(const Query *query);

/* Adds the loops of the files that its functions lie in or, if it has no counts, all loops. */
bool query_add_loops(const char *db, Feedback *feedback, GError **error);
