/* What pathprof hands to compilers: its plugins, their source, and its run-time library. */
#pragma once

#include <glib.h>

/* The absolute path of one, in the build folder or the installation that this program is in. */
char *companion_path(const char *name, GError **error);
