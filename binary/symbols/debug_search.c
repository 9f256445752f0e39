#include "binary/symbols/debug_search.h"

#include <elf.h>
#include <string.h>

#include "base/fd.h"
#include "base/log.h"
#include "base/permission.h"
#include "base/regular_file.h"

#define DWZ_FOLDER ".dwz/"

/* Has no empty part, and none that is `.` or `..`. */
static bool stays_below(const char *relative_path)
{
    g_auto(GStrv) parts = g_strsplit(relative_path, "/", -1);
    for (char **part = parts; *part; part++)
        if (g_strv_contains((const char *const[]){"", ".", "..", NULL}, *part))
            return false;
    return parts[0] != NULL;
}

GPtrArray *debug_search_paths(const DebugSearch *search, WantKind kind, const char *name,
                              const char *build_id)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    const char *root = search->debug_folder;
    if (is_hex_id(build_id) && strlen(build_id) > 2)
        g_ptr_array_add(
            paths, g_strdup_printf("%s/.build-id/%.2s/%s.debug", root, build_id, build_id + 2));

    const char *shared = kind == WANT_ALT_FILE ? strstr(name, DWZ_FOLDER) : NULL;
    if (shared && stays_below(shared))
        g_ptr_array_add(paths, g_build_filename(root, shared, NULL));

    const char *slash = strrchr(name, '/');
    const char *base = slash ? slash + 1 : name;
    if (stays_below(base)) {
        g_autofree char *module = g_canonicalize_filename(search->module_path, NULL);
        g_autofree char *folder = g_path_get_dirname(module);
        g_ptr_array_add(paths, g_build_filename(folder, base, NULL));
        g_ptr_array_add(paths, g_build_filename(folder, ".debug", base, NULL));
        g_ptr_array_add(paths, g_build_filename(root, folder, base, NULL));
    }
    return paths;
}

GPtrArray *debug_search_split_paths(const DebugSearch *search, const char *name)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    const char *module = search->module_path;
    if (!name[0]) {
        g_ptr_array_add(paths, g_strconcat(module, ".dwp", NULL));
        if (g_str_has_suffix(module, ".debug"))
            g_ptr_array_add(
                paths, g_strdup_printf("%.*s.dwp", (int)(strrchr(module, '.') - module), module));
    } else if (g_str_has_suffix(name, ".dwo")) {
        g_autofree char *folder = g_path_get_dirname(module);
        g_autofree char *base = g_path_get_basename(name);
        g_autofree char *whole = g_canonicalize_filename(folder, NULL);
        g_ptr_array_add(paths, g_canonicalize_filename(name, whole));
        g_ptr_array_add(paths, g_build_filename(whole, base, NULL));
    }
    return paths;
}

int debug_search_open(const DebugSearch *search, const char *path)
{
    struct stat status;
    AUTO_FD int fd = regular_file_open(path, &status, NULL);
    /* The kernel's own files claim no size, and reading some of them has effects. */
    if (fd < 0 || status.st_size < (off_t)sizeof(Elf64_Ehdr))
        return -1;

    char magic[SELFMAG];
    if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return -1;

    /* A module's owner can plant a link to any file beside it, but not in the debug folder. */
    g_autofree char *root = g_build_filename(search->debug_folder, "/", NULL);
    bool is_foreign = status.st_uid != search->module_owner && !g_str_has_prefix(path, root);
    if (!is_foreign && permission_can_read(search->module_owner, path, &status))
        return g_steal_fd(&fd);
    /* Split DWARF may have thousands of files. */
    static bool has_told;
    if (!__atomic_exchange_n(&has_told, true, __ATOMIC_RELAXED))
        log_line("%s is not used, nor any file like it, because the owner of %s %s", path,
                 search->module_path, is_foreign ? "does not own it" : "may not read it");
    return -1;
}
