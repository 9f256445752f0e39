#include "compiler/cc/companion.h"

#include "base/error.h"

char *companion_path(const char *name, GError **error)
{
    static const char *const places[] = {"lib/pathprof", "../lib/pathprof"};
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    if (!self)
        return NULL;
    g_autofree char *folder = g_path_get_dirname(self);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = g_build_filename(folder, places[i], name, NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return g_canonicalize_filename(path, NULL);
    }
    fail(error, "cannot find %s in %s/../lib/pathprof; run `make` or `make install` again", name,
         folder);
    return NULL;
}
