/* Which module a file is. It is parsed in a worker of the symbolizer's role. */
#pragma once

#include "base/module.h"

/* A separate debug file has a build id, and an empty code hash. */
Module *identify_file(const char *path, GError **error);
