/* What the plugin's passes share. Include it first: GCC's headers forbid parts of libc. */
#pragma once

#include "base/gcc/compat.h"

#define PLUGIN_NAME "pathprof"

/* As GCC gave them to plugin_init(). */
inline const plugin_name_args *plugin_arguments;

/* The value of -fplugin-arg-pathprof-KEY: "" if it has none, and null if it is not given. */
inline const char *plugin_option(const char *key)
{
    for (int i = plugin_arguments->argc - 1; i >= 0; i--)
        if (strcmp(plugin_arguments->argv[i].key, key) == 0)
            return plugin_arguments->argv[i].value ?: "";
    return nullptr;
}
