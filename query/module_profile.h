/* Turns a query into a ModuleProfile, from which every format of `export` is written. */
#pragma once

#include "compiler/module_file.h"
#include "query/query.h"

/*
 * Reads the profile of the query's one module. The result has no functions yet. *file gets the
 * module's file, or NULL if that is gone. `model_steps` bounds the model that paths are estimated
 * from; with 0 there are no paths.
 */
ModuleProfile *query_module_profile(Query *query, size_t model_steps, ModuleFile **file,
                                    GError **error);

/* One without counts, if the database holds loops and no samples; else NULL. */
ModuleProfile *query_module_profile_for_loops(const Query *query);

/* Adds the loops of the files that its functions lie in or, if it has no counts, all loops. */
bool query_add_loops(const char *db, ModuleProfile *profile, GError **error);
