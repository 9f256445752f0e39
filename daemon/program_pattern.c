#include "daemon/program_pattern.h"

#include <fnmatch.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"

#define WILDCARDS "*?["

struct ProgramPattern {
    const char *text;
    char *real;       /* where its part without wildcards leads, or NULL */
    const char *rest; /* what follows that part and a slash, or NULL if nothing does */
};

ProgramPattern *program_pattern_new(const char *text)
{
    ProgramPattern *pattern = g_new0(ProgramPattern, 1);
    pattern->text = text;
    const char *wildcard = strpbrk(text, WILDCARDS);
    const char *slash = wildcard ? memrchr(text, '/', wildcard - text) : NULL;
    g_autofree char *plain = NULL;
    if (slash)
        plain = g_strndup(text, slash - text);
    else if (!wildcard)
        plain = *text == '/' ? g_strdup(text) : g_find_program_in_path(text);
    pattern->real = plain ? realpath(plain, NULL) : NULL;
    pattern->rest = slash ? slash + 1 : NULL;
    return pattern;
}

void program_pattern_free(ProgramPattern *pattern)
{
    if (pattern)
        free(pattern->real);
    g_free(pattern);
}

static bool fits_through_links(const ProgramPattern *pattern, const char *path)
{
    if (!pattern->rest)
        return strcmp(path, pattern->real) == 0;
    const char *below = path_below(path, pattern->real);
    return below && fnmatch(pattern->rest, below, FNM_NOESCAPE) == 0;
}

bool program_pattern_fits(const ProgramPattern *pattern, const char *path)
{
    const char *slash = strchr(pattern->text, '/') ? NULL : strrchr(path, '/');
    return fnmatch(pattern->text, slash ? slash + 1 : path, FNM_NOESCAPE) == 0 ||
           (pattern->real && fits_through_links(pattern, path));
}
