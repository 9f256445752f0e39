/* What the plugin's passes share. Include it first: GCC's headers forbid parts of libc. */
#pragma once

#include "compiler/gcc/compat.h"

#define PLUGIN_NAME "pathprof"

/* The value of -fplugin-arg-pathprof-KEY: "" if it has none, and null if it is not given. */
const char *plugin_option(const char *key);

/* These run as GCC loads the plugin. Each registers its passes if the options ask for them. */
void install_counts();
void install_deps();
void install_marks();
void install_superblocks();
void install_trust();
