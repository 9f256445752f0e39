/* The JSON profile, which schemas/profile.schema.json describes. */
#pragma once

#include "base/json/read.h"
#include "compiler/feedback.h"

#define PROFILE_FORMAT "pathprof-profile"

enum {
    PROFILE_VERSION = 1,
};

GBytes *json_profile_write(const Feedback *feedback);
Feedback *json_profile_read(const char *text, size_t size, GError **error);

/* The same from a file. "-" is standard input. */
Feedback *feedback_load(const char *path, GError **error);

/* Lets `read` take what it needs from the file, of whatever version, and reports its mistakes. */
typedef void (*ProfileReader)(const JsonNode *root, void *context);
bool json_profile_load(const char *path, ProfileReader read, void *context, GError **error);
