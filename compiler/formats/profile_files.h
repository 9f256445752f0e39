/* Reads the JSON profiles that a command names. */
#pragma once

#include "compiler/profile/module_profile.h"

/* The ModuleProfile of each module in those files and folders, which the array owns. */
GPtrArray *profile_files_read(char **names, GError **error);
