/*
 * The profile of all that one target runs: targets/NAME.json in the profile folder. It is a list of
 * the profiles of modules, each with a weight. Which those are is kept as links in targets/.NAME,
 * so it outlasts the daemon.
 */
#pragma once

#include "base/module.h"
#include "daemon/config.h"

/* One for each rule, or for the one process. */
GStrv target_profile_names(const Config *config);

/* Makes the module's profile a part of the target's. */
void target_profile_add(const char *folder, const char *target, const Module *module);
bool target_profile_has(const char *folder, const char *target, const Module *module);

/* A module that still runs is no earlier build, however long it waits for its export. */
void target_profiles_note_sampled(const Config *config, const Module *module);

/*
 * Of the configuration it needs the database, the folder, the interval and the span. Fails with
 * ERROR_NOT_SAMPLED if the first profile would be too thin.
 */
bool target_profile_write(const Config *config, const char *target, GError **error);

/* Removes the links to profiles that are gone, and the profile of each target that has none left.
 */
void target_profiles_prune(const char *folder);
