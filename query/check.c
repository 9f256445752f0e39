#include "query/check.h"

#include "compiler/check/enough.h"
#include "compiler/formats/profile_files.h"
#include "compiler/sum/profile_sum.h"

/* A receipt names the files of a profile, so each module must remember its own. */
static bool read_file(Check *check, const ProfileFile *file, GError **error)
{
    g_autoptr(GArray) alone = g_array_new(FALSE, FALSE, sizeof(ProfileFile));
    g_array_append_vals(alone, file, 1);
    g_autoptr(GPtrArray) profiles = profile_files_load(alone, error);
    CheckedModule module = {0};
    if (!profiles || !profile_file_digest(file->path, &module.file_digest, error))
        return false;
    for (guint i = 0; i < profiles->len; i++) {
        module.profile = profiles->pdata[i];
        g_array_append_val(check->modules, module);
    }
    g_ptr_array_extend_and_steal(check->profiles, g_steal_pointer(&profiles));
    return true;
}

Check *check_new(char **profiles, char **builds, GError **error)
{
    g_autoptr(Check) check = g_new0(Check, 1);
    check->profiles = module_profiles_new();
    check->modules = checked_modules_new();
    check->builds = g_ptr_array_new_with_free_func((GDestroyNotify)build_file_free);
    g_autoptr(GArray) files = profile_files_list(profiles, error);
    if (!files)
        return NULL;
    for (guint i = 0; i < files->len; i++)
        if (!read_file(check, &g_array_index(files, ProfileFile, i), error))
            return NULL;
    for (; *builds; builds++) {
        BuildFile *build = build_file_read(*builds, error);
        if (!build)
            return NULL;
        g_ptr_array_add(check->builds, build);
    }
    /* As `pathprof cc` does, whose receipts have the paths and keys that result. */
    profiles_weigh(check->profiles);
    profiles_align(check->profiles);
    check->adequacy = profile_adequacy(check->profiles);
    check->applied = applied_find(check->modules, check->builds);
    return g_steal_pointer(&check);
}

void check_free(Check *check)
{
    if (!check)
        return;
    applied_clear(&check->applied);
    g_array_unref(check->modules);
    g_ptr_array_unref(check->builds);
    g_ptr_array_unref(check->profiles);
    g_free(check);
}

double check_applied(const Check *check)
{
    return applied_share(check->applied.weight, check->applied.lost);
}
