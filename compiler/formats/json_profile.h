/* The JSON profile, which schemas/profile.schema.json describes. */
#pragma once

#include "base/json/read.h"
#include "compiler/profile/module_profile.h"

#define PROFILE_FORMAT "pathprof-profile"

enum {
    PROFILE_VERSION = 1,
};

GBytes *json_profile_write(const ModuleProfile *profile);

/* "-" is standard input. */
ModuleProfile *json_profile_read_file(const char *path, GError **error);

/* Lets `read` take only what it needs from the file, and reports the mistakes in that. */
typedef void (*ProfileReader)(const JsonNode *root, void *context);
bool json_profile_load(const char *path, ProfileReader read, void *context, GError **error);

/* Checks the member `loops`, which stays JSON. The caller releases it. NULL if there is none. */
json_object *json_profile_read_loops(const JsonNode *document);
