/* What --binary means. */
#include "query/lookup.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/regular_file.h"
#include "binary/symbols/identify.h"
#include "report/symbols/symbolized.h"

enum {
    MAX_LISTED_MODULES = 8,
    LEAST_ID_LENGTH = 8,
};

typedef bool (*ModuleTest)(const Module *module, const void *wanted);

static bool is_same_build(const Module *module, const void *wanted)
{
    return module_matches_file(module, wanted);
}

static bool has_path(const Module *module, const void *path)
{
    return strcmp(module->path, path) == 0;
}

static bool has_id(const Module *module, const char *id)
{
    return strlen(id) >= LEAST_ID_LENGTH &&
           (g_str_has_prefix(module->build_id, id) || g_str_has_prefix(module->code_hash, id));
}

/* It also takes NAME@ID, which is how module_label() tells builds of one name apart. */
static bool has_name_or_id(const Module *module, const void *wanted)
{
    const char *own = basename(module->path);
    const char *rest = g_str_has_prefix(wanted, own) ? (const char *)wanted + strlen(own) : NULL;
    return has_id(module, wanted) ||
           (rest && (!*rest || (*rest == '@' && has_id(module, rest + 1))));
}

static GPtrArray *modules_where(const Profile *profile, ModuleTest test, const void *wanted)
{
    GPtrArray *found = g_ptr_array_new();
    for (guint i = 0; i < profile->modules->len; i++)
        if (test(profile->modules->pdata[i], wanted))
            g_ptr_array_add(found, profile->modules->pdata[i]);
    return found;
}

static char *list_modules(const GPtrArray *modules, bool with_ids)
{
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < MIN(modules->len, MAX_LISTED_MODULES); i++) {
        const Module *module = modules->pdata[i];
        g_string_append(list, i ? ", " : "");
        if (with_ids)
            g_string_append_printf(list, "--binary %.*s (%s)", SHOWN_ID_LENGTH, module_id(module),
                                   module->path);
        else
            g_string_append(list, basename(module->path));
    }
    if (modules->len > MAX_LISTED_MODULES)
        g_string_append(list, ", and more that 'pathprof status' lists");
    return g_string_free(list, FALSE);
}

/* Recorded paths have their links resolved. The file itself may be gone. */
static char *resolve(const char *name)
{
    char *whole = realpath(name, NULL);
    if (whole)
        return whole;
    g_autofree char *folder = g_path_get_dirname(name);
    g_autofree char *real_folder = realpath(folder, NULL);
    return real_folder ? g_build_filename(real_folder, basename(name), NULL)
                       : g_canonicalize_filename(name, NULL);
}

static const Module *find_file(const Profile *profile, const char *name, GError **error)
{
    g_autoptr(Module) file = identify_file(name, error);
    if (!file)
        return NULL;
    g_autoptr(GPtrArray) same = modules_where(profile, is_same_build, file);
    if (same->len > 0)
        return same->pdata[0];

    g_autofree char *path = resolve(name);
    g_autoptr(GPtrArray) same_name = modules_where(profile, has_name_or_id, basename(path));
    g_autofree char *list =
        list_modules(same_name->len ? same_name : profile->modules, same_name->len > 0);
    if (same_name->len > 0)
        fail_code(error, ERROR_NOT_SAMPLED,
                  "%s is a different build from the one that was recorded; record it again, or ask "
                  "for the recorded build with %s",
                  name, list);
    else
        fail_code(error, ERROR_NOT_SAMPLED, "%s is not in the profile, which holds %s", name, list);
    return NULL;
}

static const Module *find_recorded(const Profile *profile, const char *name, GError **error)
{
    g_autofree char *path = resolve(name);
    g_autoptr(GPtrArray) found = strchr(name, '/') ? modules_where(profile, has_path, path)
                                                   : modules_where(profile, has_name_or_id, name);
    if (found->len == 1)
        return found->pdata[0];
    g_autofree char *list = list_modules(found->len ? found : profile->modules, found->len > 0);
    if (found->len > 0)
        fail(error, "the profile holds %u builds of %s; choose one of %s", found->len, name, list);
    else
        fail_code(error, ERROR_NOT_SAMPLED,
                  "%s is neither an ELF file nor a module of the profile, which holds %s", name,
                  list);
    return NULL;
}

/* Libtool leaves a script under the program's name, and keeps the program in a folder below. */
static bool is_script(const char *name)
{
    struct stat status;
    AUTO_FD int fd = regular_file_open(name, &status, NULL);
    char start[2];
    return fd >= 0 && read(fd, start, sizeof start) == sizeof start &&
           memcmp(start, "#!", sizeof start) == 0;
}

bool query_name_is_file(const char *name)
{
    return g_file_test(name, G_FILE_TEST_IS_REGULAR) && !is_script(name);
}

bool query_find_module(const Profile *profile, const char *name, uint32_t *module, GError **error)
{
    const Module *found =
        query_name_is_file(name)
            ? find_file(profile, name, error)
            : find_recorded(profile, is_script(name) ? basename(name) : name, error);
    return found && g_ptr_array_find(profile->modules, found, module);
}
