#include "daemon/profile_folder.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/compare.h"
#include "base/log.h"
#include "db/maintain.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._+-"
#define HEX_DIGITS G_CSET_DIGITS "abcdef"
/* The optional suffix is that of a temporary file, which a killed export leaves behind. */
#define OUR_FILES "^[\\w.+-]+\\.[0-9a-f]{16,64}\\.json(\\.\\w{6})?$"
#define MAX_LEFTOVER_AGE_NS NS_PER_HOUR

enum {
    MAX_NAME_BYTES = 128,
    MIN_ID_DIGITS = 16,
    MAX_ID_DIGITS = 64,
};

char *profile_folder_safe_name(const char *text)
{
    char *name = g_strcanon(g_strndup(text, MAX_NAME_BYTES), NAME_CHARACTERS, '_');
    if (name[0] == '.' || name[0] == '-')
        name[0] = '_';
    return name;
}

char *profile_folder_name(const Module *module)
{
    g_autofree char *base = g_path_get_basename(module->path);
    return profile_folder_safe_name(base);
}

static char *file_name(const Module *module)
{
    g_autofree char *name = profile_folder_name(module);
    g_autofree char *id =
        g_strndup(strlen(module->build_id) >= MIN_ID_DIGITS ? module->build_id : module->code_hash,
                  MAX_ID_DIGITS);
    return g_strconcat(name, ".", g_strcanon(id, HEX_DIGITS, '0'), ".json", NULL);
}

char *profile_folder_path(const char *folder, const Module *module)
{
    g_autofree char *name = file_name(module);
    return g_build_filename(folder, name, NULL);
}

void profile_folder_link(const char *folder, const Module *module)
{
    g_autofree char *name = profile_folder_name(module), *target = file_name(module);
    g_autofree char *link = g_strconcat(folder, "/", name, ".json", NULL);
    g_autofree char *fresh = g_build_filename(folder, ".link", NULL);
    /* A program that is named like another's profile must not replace it. */
    struct stat status;
    if (lstat(link, &status) == 0 && !S_ISLNK(status.st_mode))
        return;
    unlink(fresh);
    if (symlink(target, fresh) == 0)
        (void)rename(fresh, link);
}

static int youngest_first(const void *left, const void *right)
{
    const AgedFile *a = left, *b = right;
    return COMPARE(a->age_ns, b->age_ns) ?: COMPARE(b->modified_ns, a->modified_ns);
}

static void aged_file_clear(void *file)
{
    g_free(((AgedFile *)file)->path);
}

/* NULL if the file stays. */
static const char *reason_to_remove(const AgedFile *file, guint rank, int64_t max_age_ns)
{
    if (rank >= MAX_PROFILES)
        return "it is the oldest, and the folder has too many profiles";
    if (!g_str_has_suffix(file->path, ".json"))
        return file->age_ns > MAX_LEFTOVER_AGE_NS ? "a killed export left it" : NULL;
    return max_age_ns && file->age_ns > max_age_ns ? REASON_AGE : NULL;
}

void profile_folder_remove_dead_links(const char *folder)
{
    g_autoptr(GRegex) ours = g_regex_new(OUR_FILES, G_REGEX_RAW, 0, NULL);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autofree char *target = g_file_read_link(path, NULL);
        if (target && g_regex_match(ours, basename(target), 0, NULL) && access(path, F_OK) != 0)
            unlink(path);
    }
}

bool profile_folder_prune(const char *folder, Store *store, int64_t max_age_ns, GError **error)
{
    g_autoptr(GRegex) ours = g_regex_new(OUR_FILES, G_REGEX_RAW, 0, NULL);
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(AgedFile));
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    g_array_set_clear_func(files, aged_file_clear);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if (!g_regex_match(ours, name, 0, NULL) || lstat(path, &status) != 0)
            continue;
        AgedFile file = {g_steal_pointer(&path), clock_from_timespec(status.st_mtim), 0};
        g_array_append_val(files, file);
    }
    if (!store_age_files(store, files, error))
        return false;
    g_array_sort(files, youngest_first);
    for (guint i = 0; i < files->len; i++) {
        const AgedFile *file = &g_array_index(files, AgedFile, i);
        const char *reason = reason_to_remove(file, i, max_age_ns);
        if (reason && unlink(file->path) == 0)
            log_line("removed %s: %s", file->path, reason);
    }
    profile_folder_remove_dead_links(folder);
    return true;
}
