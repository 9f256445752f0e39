/* What the plugin's passes share. Include it first: GCC's headers forbid parts of libc. */
#pragma once

#include "base/gcc/compat.h"

#include <langhooks.h>

extern "C" {
#include "base/syntax.h"
}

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

/* Only gfortran has it, and gives plugins no header for it. It is 0 for free form. */
extern int gfc_current_form __attribute__((weak));

/* The language of the unit that is being compiled. */
inline Syntax unit_syntax()
{
    if (!lang_GNU_Fortran() || !&gfc_current_form)
        return SYNTAX_C;
    return gfc_current_form == 0 ? SYNTAX_FREE_FORTRAN : SYNTAX_FIXED_FORTRAN;
}
