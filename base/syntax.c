#include "base/syntax.h"

#include <glib.h>
#include <string.h>

const char *const syntax_names[SYNTAXES] = {
    [SYNTAX_C] = "c",
    [SYNTAX_FREE_FORTRAN] = "free-form-fortran",
    [SYNTAX_FIXED_FORTRAN] = "fixed-form-fortran",
};

Syntax source_syntax(const char *name)
{
    static const char *const fixed[] = {".f", ".for", ".ftn", ".fpp", NULL};
    static const char *const free_form[] = {".f90", ".f95", ".f03", ".f08", NULL};
    g_autofree char *suffix = g_ascii_strdown(strrchr(name, '.') ?: "", -1);
    return g_strv_contains(fixed, suffix)       ? SYNTAX_FIXED_FORTRAN
           : g_strv_contains(free_form, suffix) ? SYNTAX_FREE_FORTRAN
                                                : SYNTAX_C;
}

bool source_is_compiled_alone(const char *name)
{
    static const char *const c_family[] = {
        ".C",  ".CC",    ".CPP", ".CXX", ".C++",  ".M",   ".c",   ".c++", ".c++m", ".cc",  ".ccm",
        ".cl", ".clcpp", ".cp",  ".cpp", ".cppm", ".cu",  ".cui", ".cxx", ".cxxm", ".hip", ".i",
        ".ii", ".iim",   ".ixx", ".m",   ".mi",   ".mii", ".mm",  ".pcm", NULL};
    return g_strv_contains(c_family, strrchr(name, '.') ?: "") || source_syntax(name) != SYNTAX_C;
}
