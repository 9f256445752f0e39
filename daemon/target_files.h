/*
 * Finds out which targets run a file. A sample does not say whose it is, so this reads the mappings
 * of some processes of each target, and only once it is asked.
 */
#pragma once

#include "daemon/config.h"

typedef struct TargetFiles TargetFiles;

TargetFiles *target_files_new(const Config *config, TargetSet *set);
void target_files_free(TargetFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TargetFiles, target_files_free)

/* The names of those targets, as target_profile_names() has them. None if its processes have ended.
 */
GStrv target_files_find(TargetFiles *files, int fd, const char *path);
