/* Turns a query into a ModuleProfile, from which every format of `export` is written. */
#pragma once

#include "compiler/module_file.h"
#include "query/query.h"

/*
 * The profile of the module `query->module`, which has no functions yet. `ranges` are the
 * snapshot's. `model_steps` bounds the model that paths are estimated from; with 0 there are none.
 */
ModuleProfile *query_module_profile(Query *query, const GArray *ranges, size_t model_steps,
                                    GError **error);

/* One without counts, if the database holds loops and no samples; else NULL. `binary` may be NULL.
 */
ModuleProfile *query_module_profile_for_loops(const Query *query, const char *binary);

/* Adds the loops of the files that its functions lie in or, if it has no counts, all loops. */
bool query_add_loops(const char *db, ModuleProfile *profile, GError **error);
