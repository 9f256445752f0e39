/* Reading every released version of the JSON profile as the present one. */
#pragma once

#include "base/json/read.h"

/*
 * Refuses a version that is later than ours. For any other, it rewrites the root now and every
 * other object as it is reached. The file never changes.
 */
bool json_upgrade(JsonNode *root, const char *name, GError **error);
