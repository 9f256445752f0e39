#include "query/export_input.h"

#include <string.h>

#include "base/compare.h"
#include "base/error.h"
#include "base/figure.h"
#include "base/log.h"
#include "base/path.h"
#include "base/permission.h"
#include "binary/symbols/identify.h"
#include "compiler/formats/profile_files.h"
#include "estimator/model.h"
#include "query/lookup.h"
#include "query/module_profile.h"
#include "query/paths.h"

enum {
    MAX_NAMED_MODULES = 4,
};

void export_input_clear(ExportInput *input)
{
    g_clear_pointer(&input->modules, g_ptr_array_unref);
    g_clear_pointer(&input->contexts, g_hash_table_unref);
    g_clear_pointer(&input->files, g_hash_table_unref);
    g_clear_pointer(&input->paths, g_strfreev);
}

/* Such as "libc.so.6, libm.so.6 and 3 more". `modules` holds Module. */
static char *list_names(const GPtrArray *modules)
{
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < MIN(modules->len, MAX_NAMED_MODULES); i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "",
                               basename(((const Module *)modules->pdata[i])->path));
    if (modules->len > MAX_NAMED_MODULES)
        g_string_append_printf(list, " and %u more", modules->len - MAX_NAMED_MODULES);
    return g_string_free(list, FALSE);
}

static bool check_one_module(const ExportInput *input, GError **error)
{
    const ExportFormatInfo *format = input->format;
    guint count = input->modules->len;
    return count == 1 || format->sources != SOURCES_UNUSED ||
           fail(
               error,
               "%s holds the addresses of one build of one module, and this would be of %u; export "
               "each from the database with --binary, and add up its recordings with 'pathprof "
               "merge'",
               format->name, count);
}

static bool annotate(const ExportInput *input, ModuleProfile *profile, GError **error)
{
    const char *path = g_hash_table_lookup(input->files, profile);
    if (!path)
        return fail(error,
                    "%s is gone or was rebuilt; name a copy of it or its debug file with --binary",
                    profile->module->path);
    g_autoptr(ModuleFile) file = module_file_open(profile->module, path, error);
    return file && module_file_annotate(file, g_hash_table_lookup(input->contexts, profile),
                                        profile, error);
}

/* `lacking` holds the Module of each that has no lines. */
static void tell_of_lacking(const ExportInput *input, const ExportOptions *options,
                            const GPtrArray *lacking, const char *cause)
{
    double all = 0, without = 0;
    for (guint i = 0; i < input->modules->len; i++) {
        const ModuleProfile *profile = input->modules->pdata[i];
        double total = module_profile_total(profile);
        all += total;
        without += g_ptr_array_find((GPtrArray *)lacking, profile->module, NULL) ? total : 0;
    }
    g_autofree char *names = list_names(lacking);
    if (lacking->len > 0)
        log_line("%s %s (%s of the code that ran), because %s",
                 options->format == EXPORT_JSON ? "the export has only the addresses of"
                                                : "the export leaves out",
                 names, figure_percent(without, all).text, cause);
}

/* Beside a JSON profile, a file is named only to give source lines, so it must give them. */
static bool add_file(ExportInput *input, const char *binary, GError **error)
{
    g_autoptr(Module) file = identify_file(binary, error);
    bool is_used = false;
    for (guint i = 0; file && i < input->modules->len; i++) {
        ModuleProfile *profile = input->modules->pdata[i];
        if (!module_matches_file(profile->module, file))
            continue;
        is_used = true;
        g_hash_table_insert(input->files, profile, g_strdup(binary));
        if (input->format->sources != SOURCES_UNUSED && !annotate(input, profile, error))
            return false;
    }
    if (!file || is_used)
        return is_used;
    if (input->modules->len == 1)
        return module_file_check(((ModuleProfile *)input->modules->pdata[0])->module, binary,
                                 error);
    return fail(error,
                "%s is none of the %u builds in the profile; name one of those, or its debug file",
                binary, input->modules->len);
}

static bool read_json(ExportInput *input, const ExportOptions *options, GError **error)
{
    g_autoptr(GArray) files = profile_files_list(options->from, error);
    if (!files)
        return false;
    input->paths = g_new0(char *, files->len + 1);
    for (guint i = 0; i < files->len; i++) {
        input->paths[i] = g_strdup(g_array_index(files, ProfileFile, i).path);
        if (options->format != EXPORT_JSON && path_is_same_file(input->paths[i], options->output))
            return fail_code(error, ERROR_USAGE, "-o names one of the inputs, which would be lost");
    }
    input->modules = profile_files_load(files, error);
    if (!input->modules || !check_one_module(input, error))
        return false;
    for (char **binary = options->binaries; binary && *binary; binary++)
        if (!add_file(input, *binary, error))
            return false;

    g_autoptr(GPtrArray) lacking = g_ptr_array_new();
    for (guint i = 0; options->format != EXPORT_JSON && i < input->modules->len; i++) {
        const ModuleProfile *profile = input->modules->pdata[i];
        if (profile->functions->len == 0 && profile->blocks->len > 0)
            g_ptr_array_add(lacking, profile->module);
    }
    if (input->modules->len > 1)
        tell_of_lacking(
            input, options, lacking,
            "the profile has no source lines there; name the debug files with --binary");
    return true;
}

/* For each module of the query, the --binary that names it, or NULL. The caller frees the array. */
static const char **find_named(const Query *query, char **binaries, GError **error)
{
    g_autofree const char **names = g_new0(const char *, query->profile->modules->len);
    for (; binaries && *binaries; binaries++) {
        uint32_t module = 0;
        if (!query_find_module(query->profile, *binaries, &module, error))
            return NULL;
        if (!names[module] || query_name_is_file(*binaries))
            names[module] = *binaries;
    }
    return g_steal_pointer(&names);
}

static char *find_file(const Module *module, const char *name)
{
    if (name && query_name_is_file(name))
        return g_strdup(name);
    return module_file_check(module, module->path, NULL) ? g_strdup(module->path) : NULL;
}

static int most_sampled_first(const void *left, const void *right)
{
    const ModuleProfile *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(b->samples, a->samples)
               ?: strcmp(a->module->path, b->module->path)
               ?: strcmp(module_id(a->module), module_id(b->module));
}

static bool read_addresses(ExportInput *input, const ExportOptions *options, Query *query,
                           GError **error)
{
    g_autofree const char **names =
        query_read_profile(query, error) ? find_named(query, options->binaries, error) : NULL;
    g_autoptr(GArray) ranges = names ? snapshot_ranges(query->snapshot, error) : NULL;
    if (!ranges)
        return false;
    size_t steps = USUAL_MODEL_STEPS / (options->low_memory ? 4 : 1);
    g_autoptr(GPtrArray) missing = g_ptr_array_new();
    for (query->module = 0; query->module < query->profile->modules->len; query->module++) {
        const char *name = names[query->module];
        if (!name && options->takes_all && module_is_missing(query_module(query)))
            g_ptr_array_add(missing, (void *)query_module(query));
        if (!name && (!options->takes_all || module_is_missing(query_module(query))))
            continue;
        g_autoptr(GError) problem = NULL;
        ModuleProfile *profile =
            query_module_profile(query, ranges, input->format->has_paths ? steps : 0, &problem);
        if (profile) {
            g_ptr_array_add(input->modules, profile);
            char *path = find_file(profile->module, name);
            g_hash_table_insert(input->files, profile, path);
            CallContexts *contexts = NULL;
            if (!query_call_contexts(query, profile, path, &contexts, error))
                return false;
            g_hash_table_insert(input->contexts, profile, contexts);
        } else if (name || !g_error_matches(problem, PATHPROF_ERROR, ERROR_NOT_SAMPLED)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
    }
    g_autofree char *list = list_names(missing);
    if (missing->len > 0)
        log_line("the export leaves out what was imported without its code: %s; import it again "
                 "with --binary",
                 list);
    g_ptr_array_sort(input->modules, most_sampled_first);
    return input->modules->len > 0
               ? check_one_module(input, error)
               : fail_code(error, ERROR_NOT_SAMPLED, "%s holds no module to export", query->path);
}

/* A module that was asked for by name must have lines where the format needs them. */
static bool add_sources(ExportInput *input, const ExportOptions *options, GError **error)
{
    SourceUse use = input->format->sources;
    g_autoptr(GPtrArray) gone = g_ptr_array_new(), bare = g_ptr_array_new();
    g_autoptr(GError) first = NULL;
    for (guint i = 0; use != SOURCES_UNUSED && i < input->modules->len; i++) {
        ModuleProfile *profile = input->modules->pdata[i];
        if (!annotate(input, profile, first ? NULL : &first))
            g_ptr_array_add(g_hash_table_lookup(input->files, profile) ? bare : gone,
                            profile->module);
    }
    if (!first)
        return true;
    if (use == SOURCES_NEEDED &&
        (!options->takes_all || gone->len + bare->len == input->modules->len))
        return fail(error, "%s", first->message);
    if (input->modules->len == 1) {
        log_line("the export has only addresses, because %s", first->message);
        return true;
    }
    tell_of_lacking(
        input, options, bare,
        "no debug information was found; build with -g what the profile is to optimize");
    tell_of_lacking(input, options, gone,
                    "the file is gone or was rebuilt; name a copy or its debug file with --binary");
    return true;
}

static bool read_database(ExportInput *input, const ExportOptions *options, GError **error)
{
    input->modules = module_profiles_new();
    input->paths = g_strdupv((char **)INPUTS(query_database(options->query.db)));
    g_autoptr(Query) query = query_open(&options->query, error);
    if (!query)
        return false;
    bool takes_loops = options->format == EXPORT_JSON;
    const char *binary = options->binaries ? *options->binaries : NULL;
    ModuleProfile *only_loops = takes_loops ? query_module_profile_for_loops(query, binary) : NULL;
    if (only_loops) {
        g_ptr_array_add(input->modules, only_loops);
    } else {
        if (!read_addresses(input, options, query, error))
            return false;
        /* The profile and the DWARF can both be large, so they are not in memory together. */
        g_clear_pointer(&query, query_free);
        if (!add_sources(input, options, error))
            return false;
    }
    for (guint i = 0; takes_loops && i < input->modules->len; i++)
        if (!query_add_loops(options->query.db, input->modules->pdata[i], error))
            return false;
    return true;
}

bool export_input_read(ExportInput *input, const ExportOptions *options, GError **error)
{
    input->contexts = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)call_contexts_free);
    input->files = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return (options->from ? read_json : read_database)(input, options, error);
}
