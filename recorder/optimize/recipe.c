#include "recorder/optimize/recipe.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/folder.h"

#define WRAPPER "bin/wrapper"
#define COMPILER_NAMES                                                                             \
    "^(.+-linux-gnu-)?(cc|c\\+\\+|gcc|g\\+\\+|gfortran|clang|clang\\+\\+)(-[0-9]+)?$"
#define BOLT_OPTIONS                                                                               \
    "-reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions -split-all-cold -split-eh"

static int by_version(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

/* Those in PATH whose names match, in the order of their versions. One may be there twice. */
static GPtrArray *find_programs(const char *pattern)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) folders = g_strsplit(g_getenv("PATH") ?: "/usr/bin:/bin", ":", -1);
    for (char **path = folders; *path; path++) {
        g_autoptr(GDir) folder = g_dir_open(*path, 0, NULL);
        for (const char *name; folder && (name = g_dir_read_name(folder));)
            if (g_regex_match(regex, name, 0, NULL))
                g_ptr_array_add(names, g_strdup(name));
    }
    g_ptr_array_sort(names, by_version);
    return names;
}

char *recipe_find_bolt(void)
{
    g_autoptr(GPtrArray) names = find_programs("^llvm-bolt(-[0-9]+)?$");
    return names->len > 0 ? g_strdup(names->pdata[names->len - 1]) : NULL;
}

static void put_options(GString *script, const Recipe *recipe)
{
    const bool *takes = recipe->takes;
    g_string_append(script,
                    takes[STEP_PROFILE] ? "--profile \"$bin/../" RECIPE_PROFILE "\"" : "--mark");
    if (takes[STEP_PROFILE] && !takes[STEP_PREFETCH])
        g_string_append(script, " --without prefetch");
    if (takes[STEP_PROFILE] && !takes[STEP_BRANCH_FREE])
        g_string_append(script, " --without branch-free");
    g_string_append(script, " \"${0##*/}\"");
    if (takes[STEP_LTO])
        g_string_append(script, " -flto=auto");
    if (takes[STEP_ORDER])
        g_string_append(script, " -ffunction-sections");
    /* BOLT splits functions itself, and cannot follow GCC's parts. */
    if (takes[STEP_BOLT] && recipe->is_for_gcc)
        g_string_append(script, " -fno-reorder-blocks-and-partition");
}

static char *wrapper_text(const Recipe *recipe)
{
    g_autofree char *pathprof = g_shell_quote(recipe->pathprof);
    GString *script = g_string_new(NULL);
    g_string_printf(
        script,
        "#!/bin/sh\n"
        "# Written by `pathprof optimize`. It runs the next compiler of its name in PATH.\n"
        "bin=${0%%/*}\n"
        "rest=:$PATH:\n"
        "while [ \"${rest#*:\"$bin\":}\" != \"$rest\" ]; do\n"
        "    rest=${rest%%%%:\"$bin\":*}:${rest#*:\"$bin\":}\n"
        "done\n"
        "rest=${rest#:}\n"
        "PATH=${rest%%:}\n"
        "pathprof=%s\n"
        "[ -x \"$pathprof\" ] || pathprof=pathprof\n",
        pathprof);
    if (recipe->takes[STEP_ORDER] || recipe->takes[STEP_BOLT])
        g_string_append_printf(
            script,
            "case \" $* \" in\n"
            "*\" -\"[cESMrv]\" \"* | *\" -MM \"*) ;;\n"
            "*) set --%s%s \"$@\" ;;\n"
            "esac\n",
            recipe->takes[STEP_ORDER] ? " -Xlinker -T -Xlinker \"$bin/../" RECIPE_ORDER "\"" : "",
            recipe->takes[STEP_BOLT] ? " -Wl,--emit-relocs" : "");
    if (!recipe->takes[STEP_PROFILE])
        g_string_append(script, ": >\"$bin/../" RECIPE_USED "\"\n");
    put_options(g_string_append(script, "exec \"$pathprof\" cc "), recipe);
    return g_string_free(g_string_append(script, " \"$@\"\n"), FALSE);
}

static bool write_wrappers(const Recipe *recipe, const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, WRAPPER, NULL), *text = wrapper_text(recipe);
    g_autofree char *bin = g_path_get_dirname(path);
    if (g_mkdir_with_parents(bin, 0777) != 0)
        return fail_errno(error, errno, "cannot create %s", bin);
    if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0777, error))
        return false;
    g_autoptr(GPtrArray) compilers = find_programs(COMPILER_NAMES);
    for (guint i = 0; i < compilers->len; i++) {
        g_autofree char *link = g_build_filename(bin, compilers->pdata[i], NULL);
        if (symlink(basename(WRAPPER), link) != 0 && errno != EEXIST)
            return fail_errno(error, errno, "cannot create %s", link);
    }
    return true;
}

bool recipe_write(const Recipe *recipe, const char *folder, const char *files, GError **error)
{
    folder_remove(folder);
    if (!write_wrappers(recipe, folder, error))
        return false;
    const char *names[] = {RECIPE_PROFILE, recipe->takes[STEP_ORDER] ? RECIPE_ORDER : NULL,
                           recipe->module ? RECIPE_BOLT_PROFILE : NULL};
    for (size_t i = 0; recipe->takes[STEP_PROFILE] && i < G_N_ELEMENTS(names); i++) {
        g_autofree char *from = names[i] ? g_build_filename(files, names[i], NULL) : NULL;
        if (from && !folder_copy(from, folder, error))
            return false;
    }
    return true;
}

char *recipe_line(const Recipe *recipe)
{
    g_autofree char *name = g_shell_quote(recipe->name), *build = g_shell_quote(recipe->build);
    GString *line = g_string_new(NULL);
    g_string_printf(line, "PATH=\"$PWD\"/%s/bin:\"$PATH\" sh -c %s", name, build);
    if (recipe->module) {
        g_autofree char *module = g_shell_quote(recipe->module);
        g_string_append_printf(line,
                               " && %s ./%s -data ./%s/" RECIPE_BOLT_PROFILE " " BOLT_OPTIONS
                               " -o ./%s.bolt && mv ./%s.bolt ./%s",
                               recipe->bolt, module, name, module, module, module);
    }
    return g_string_free(line, FALSE);
}

bool recipe_may_replace(const char *folder)
{
    g_autofree char *wrapper = g_build_filename(folder, WRAPPER, NULL);
    struct stat status;
    return lstat(folder, &status) != 0 || (S_ISDIR(status.st_mode) && access(wrapper, F_OK) == 0);
}
