/* Which loads stall, which branches history does not predict, and how conditional moves went. */
#pragma once

#include "compiler/profile/module_profile.h"
#include "query/query.h"
#include "report/stalls.h"

/* Of the query's module, or of all. Free the result with stalls_view_clear(). */
bool query_stalls(Query *query, uint32_t top, StallsView *view, GError **error);

/* Adds those of the query's module that a compiler can use. */
bool query_add_instructions(Query *query, ModuleProfile *profile, GError **error);
