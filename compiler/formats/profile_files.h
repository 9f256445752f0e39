/*
 * Reads the JSON profiles that a command names. A name is a file or a folder, perhaps behind a
 * weight and a comma, as in 0.5,old.json.
 */
#pragma once

#include "compiler/profile/module_profile.h"

typedef struct {
    char *path;
    double weight;
} ProfileFile;

/* ProfileFile. A folder stands for its *.json, by name, and for each only once. */
GArray *profile_files_list(char **names, GError **error);

/* The ModuleProfile of each module in those files, as it is stored, and with its file's weight. */
GPtrArray *profile_files_load(const GArray *files, GError **error);
