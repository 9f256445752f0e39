#include "recorder/optimize/recipe.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/folder.h"
#include "base/spawn.h"

#define WRAPPER "bin/with"
#define WRAPPER_START "#!/bin/sh\n# Written by `pathprof optimize`."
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
        WRAPPER_START
        " `with COMMAND` puts this folder first in PATH.\n"
        "# Under any other name it runs the next compiler of that name.\n"
        "if [ \"${0##*/}\" = with ]; then\n"
        "    bin=$(cd \"${0%%/*}\" && pwd) || exit\n"
        "    case $bin in *:*) echo \"$bin cannot be in PATH; rename it\" >&2 && exit 1 ;; esac\n"
        "    export PATH=\"$bin:$PATH\"\n"
        "    exec \"$@\"\n"
        "fi\n"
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
        g_string_append(script,
                        "case \" $* \" in *\" -O\"[!0]* | *\" @\"*) : >\"$bin/../" RECIPE_USED
                        "\" ;; esac\n");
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
    for (const char *const *name = WORDS("bin", RECIPE_PROFILE, RECIPE_ORDER, RECIPE_BOLT_PROFILE);
         *name; name++) {
        g_autofree char *earlier = g_build_filename(folder, *name, NULL);
        folder_remove(earlier);
    }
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

/* A plain word stays as it is, for people to read. */
static char *quote(const char *word)
{
    bool is_plain =
        g_regex_match_simple("^[A-Za-z0-9_./+-]+$", word, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
    return is_plain ? g_strdup(word) : g_shell_quote(word);
}

char *recipe_line(const Recipe *recipe)
{
    g_autofree char *name = quote(recipe->name), *build = quote(recipe->build);
    GString *line = g_string_new(NULL);
    g_string_printf(line, "./%s/" WRAPPER " sh -c %s", name, build);
    if (recipe->module) {
        g_autofree char *module = quote(recipe->module);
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
    g_autofree char *text = NULL;
    struct stat status;
    return lstat(folder, &status) != 0 ||
           (S_ISDIR(status.st_mode) && g_file_get_contents(wrapper, &text, NULL, NULL) &&
            g_str_has_prefix(text, WRAPPER_START));
}
