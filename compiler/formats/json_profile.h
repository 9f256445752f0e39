/* The JSON profile, which schemas/profile.schema.json describes. */
#pragma once

#include "base/json/read.h"
#include "compiler/profile/module_profile.h"

#define PROFILE_FORMAT "pathprof-profile"

enum {
    PROFILE_VERSION = 1,      /* of the profile of one module */
    PROFILE_LIST_VERSION = 2, /* of a list of those */
};

/* Of one ModuleProfile or more. */
GBytes *json_profile_write(const GPtrArray *modules);

/*
 * Appends the ModuleProfile of each module in the file. "-" is standard input. The output of `loops
 * --json` gives one that has only loops.
 */
bool json_profile_read(const char *path, GPtrArray *modules, GError **error);

/*
 * These take what json_profile_write() wrote of one module without a weight, and are far cheaper
 * than parsing it. The first gives the members that are no lists, or NULL. The second adds it to a
 * list of version 2, which is empty at first.
 */
json_object *json_profile_read_header(const char *path);
void json_profile_list_append(GString *list, GBytes *module, double weight, bool is_last);
