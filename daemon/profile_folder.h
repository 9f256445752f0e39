/* The folder of profiles: NAME.BUILD.json for each module, and NAME.json, a link to one of them. */
#pragma once

#include "base/module.h"
#include "db/store.h"

enum {
    MAX_PROFILES = 1000,
};

/* The text, or the module's file name, in safe characters. The caller frees these. */
char *profile_folder_safe_name(const char *text);
char *profile_folder_name(const Module *module);
char *profile_folder_path(const char *folder, const Module *module);

/* Points NAME.json at this build, at once. */
void profile_folder_link(const char *folder, const Module *module);

/*
 * Removes and logs profiles that are too old (0 is no limit) or too many, by the store's clock. It
 * leaves other files alone.
 */
bool profile_folder_prune(const char *folder, Store *store, int64_t max_age_ns, GError **error);
void profile_folder_remove_dead_links(const char *folder);
