/* Chooses the loops for `deps --hot` from the samples of an ordinary build. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Appends the SourcePlace of the loops that matter by the database's samples: at least one. */
bool query_hot_loops(const char *database, GArray *places, GError **error);
