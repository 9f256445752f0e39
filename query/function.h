/* Finds the edges of the function that a user names. */
#pragma once

#include "query/query.h"

/* A flag for each transfer of the profile: is it an edge in the function? Fails if none is. */
uint8_t *query_function_edges(Query *query, const char *function, GError **error);
