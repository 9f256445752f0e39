#include "compiler/cc/cmake.h"

#include <string.h>

#include "base/path.h"

/* The compiler runs in the top folder of the build, or below it. */
static char *read_cache(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "CMakeCache.txt", NULL);
    g_autofree char *parent = g_path_get_dirname(folder);
    char *text = NULL;
    if (g_file_get_contents(path, &text, NULL, NULL) || strcmp(parent, folder) == 0)
        return text;
    return read_cache(parent);
}

/* The pattern's group in the first line that it matches, or NULL. */
static char *find_line(const char *text, const char *pattern)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

CmakeBuild cmake_build_of(const CompilerCall *call)
{
    g_autofree char *cache =
        strstr(compiler_call_result(call), "CMakeFiles/") ? read_cache(path_here()) : NULL;
    if (!cache)
        return (CmakeBuild){0};
    g_autofree char *compiler = find_line(cache, "^CMAKE_\\w+_COMPILER_LAUNCHER:.*(;cc;)");
    g_autofree char *linker = find_line(cache, "^CMAKE_\\w+_LINKER_LAUNCHER:.*(;cc;)");
    return (CmakeBuild){find_line(cache, "^CMAKE_HOME_DIRECTORY:INTERNAL=(.+)"),
                        compiler && !linker};
}

void cmake_build_clear(CmakeBuild *build)
{
    g_free(build->source_folder);
}
