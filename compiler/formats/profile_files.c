#include "compiler/formats/profile_files.h"

#include "compiler/formats/json_profile.h"

GPtrArray *profile_files_read(char **names, GError **error)
{
    g_autoptr(GPtrArray) modules =
        g_ptr_array_new_with_free_func((GDestroyNotify)module_profile_free);
    for (; *names; names++) {
        ModuleProfile *profile = json_profile_read_file(*names, error);
        if (!profile)
            return NULL;
        g_ptr_array_add(modules, profile);
    }
    return g_steal_pointer(&modules);
}
