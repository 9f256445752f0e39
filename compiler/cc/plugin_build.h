/* Compiles the plugin's C++ for one GCC. Its C is in a library that `make` has built. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The companion folder that holds the source. */
#define PLUGIN_SOURCE "plugin-source"

typedef struct {
    const char *gcc;    /* the program that will load it */
    unsigned version;   /* major */
    const char *folder; /* where it will be, which the caller has locked */
    bool is_quiet;
} PluginBuild;

/* Returns the plugin, and puts the library in the folder. A failure may leave a log there. */
GBytes *plugin_build(const PluginBuild *build, GError **error);

/* Whether that GCC loads the plugin at `path`. */
bool plugin_check(const char *gcc, const char *path, GError **error);
