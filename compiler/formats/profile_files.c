#include "compiler/formats/profile_files.h"

#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/quantity.h"
#include "compiler/formats/json_profile.h"
#include "compiler/sum/profile_sum.h"

static void file_clear(void *file)
{
    g_free(((ProfileFile *)file)->path);
}

static int by_path(const void *left, const void *right)
{
    return strcmp(((const ProfileFile *)left)->path, ((const ProfileFile *)right)->path);
}

/* The daemon's folder has links beside the files that they lead to. */
static bool add_folder(GArray *files, const char *folder, double weight, GError **error)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
    if (!listing)
        return false;
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(ProfileFile));
    for (const char *name; (name = g_dir_read_name(listing));)
        if (*name != '.' && g_str_has_suffix(name, ".json"))
            g_array_append_vals(found, &(ProfileFile){g_build_filename(folder, name, NULL), weight},
                                1);
    g_array_sort(found, by_path);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < found->len; i++) {
        ProfileFile *file = &g_array_index(found, ProfileFile, i);
        struct stat status;
        if (stat(file->path, &status) != 0 ||
            g_hash_table_add(seen, g_strdup_printf("%ju %ju", (uintmax_t)status.st_dev,
                                                   (uintmax_t)status.st_ino)))
            g_array_append_vals(files, file, 1);
        else
            file_clear(file);
    }
    return found->len > 0 ||
           fail(error, "the folder %s holds no profile: none of its files is named *.json", folder);
}

static bool add_name(GArray *files, const char *name, GError **error)
{
    double number = 1, weight = 1;
    const char *rest = quantity_read_number(name + (*name == '-'), &number), *path = name;
    if (rest && *rest == ',' && !g_file_test(name, G_FILE_TEST_EXISTS)) {
        weight = *name == '-' ? -number : number;
        path = rest + 1;
    }
    if (weight < LEAST_WEIGHT || weight > MOST_WEIGHT)
        return fail_code(error, ERROR_USAGE, "the weight in '%s' must be " WEIGHT_RANGE, name);
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return add_folder(files, path, weight, error);
    g_array_append_vals(files, &(ProfileFile){g_strdup(path), weight}, 1);
    return true;
}

GArray *profile_files_list(char **names, GError **error)
{
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(ProfileFile));
    g_array_set_clear_func(files, file_clear);
    for (; *names; names++)
        if (!add_name(files, *names, error))
            return NULL;
    return g_steal_pointer(&files);
}

GPtrArray *profile_files_load(const GArray *files, GError **error)
{
    g_autoptr(GPtrArray) modules = module_profiles_new();
    for (guint i = 0; i < files->len; i++) {
        const ProfileFile *file = &g_array_index(files, ProfileFile, i);
        guint first = modules->len;
        if (!json_profile_read(file->path, modules, error))
            return NULL;
        for (guint j = first; j < modules->len; j++) {
            ModuleProfile *profile = modules->pdata[j];
            profile->weight = CLAMP(profile->weight * file->weight, LEAST_WEIGHT, MOST_WEIGHT);
        }
    }
    return g_steal_pointer(&modules);
}
