/* Finds the module or the function of a profile that a user names. */
#pragma once

#include "query/query.h"

/*
 * `name` is an ELF file, or the recorded path, base name or build id of a module. If the profile
 * has no such module, the error is ERROR_NOT_SAMPLED.
 */
bool query_find_module(const Profile *profile, const char *name, uint32_t *module, GError **error);

/* Whether that takes `name` for an ELF file, and not for something that was recorded. */
bool query_name_is_file(const char *name);

/* A flag for each transfer of the profile: is it an edge in the function? Fails if none is. */
uint8_t *query_function_edges(Query *query, const char *function, GError **error);
