/* Turns a query into a ModuleProfile, from which every format of `export` is written. */
#pragma once

#include "compiler/module_file.h"
#include "query/query.h"

typedef struct {
    bool raw;           /* leave the counts as they were observed */
    size_t model_steps; /* the bound of the model that paths are estimated from; 0 for no paths */
} ModuleProfileOptions;

/*
 * Reads the profile of the query's one module. The result has no functions yet. *file gets the
 * module's file, or NULL if that is gone.
 */
ModuleProfile *query_module_profile(Query *query, ModuleProfileOptions options, ModuleFile **file,
                                    GError **error);

/* One without counts, if the database holds loops and no samples; else NULL. */
ModuleProfile *query_module_profile_for_loops(const Query *query);

/* Adds the loops of the files that its functions lie in or, if it has no counts, all loops. */
bool query_add_loops(const char *db, ModuleProfile *profile, GError **error);
