/* The JSON profile, which schemas/profile.schema.json describes. */
#pragma once

#include "base/json/read.h"
#include "compiler/profile/module_profile.h"

#define PROFILE_FORMAT "pathprof-profile"

enum {
    PROFILE_VERSION = 1,      /* of the profile of one module */
    PROFILE_LIST_VERSION = 2, /* of a list of those */
};

/* Between these stand the profiles of its modules, with commas. */
#define PROFILE_LIST_START "{\"format\":\"" PROFILE_FORMAT "\",\"version\":2,\"modules\":[\n"
#define PROFILE_LIST_END "]}\n"

/* Of one ModuleProfile or more. */
GBytes *json_profile_write(const GPtrArray *modules);

/*
 * Appends the ModuleProfile of each module in the file. "-" is standard input. The output of `loops
 * --json` gives one that has only loops.
 */
bool json_profile_read(const char *path, GPtrArray *modules, GError **error);
