#include "depprof/openmp/verify/tree.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/compare.h"
#include "base/error.h"
#include "base/spawn.h"

GHashTable *tree_list(const char *folder, GError **error)
{
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk) {
        fail_errno(error, errno, "cannot read %s", folder);
        return NULL;
    }
    uint64_t bytes = 0;
    bool fits = true;
    for (FTSENT *entry; fits && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D && entry->fts_level == 1 && !strcmp(entry->fts_name, ".git"))
            fts_set(walk, entry, FTS_SKIP);
        if (entry->fts_info != FTS_F)
            continue;
        FileState state = {clock_from_timespec(entry->fts_statp->st_ctim),
                           entry->fts_statp->st_size};
        const char *name = entry->fts_path + strlen(folder);
        g_hash_table_insert(files, g_strdup(name + (*name == '/')),
                            g_memdup2(&state, sizeof state));
        bytes += state.size;
        fits = bytes <= MAX_TREE_BYTES && g_hash_table_size(files) <= MAX_TREE_FILES;
    }
    fts_close(walk);
    if (fits)
        return g_steal_pointer(&files);
    fail(error,
         "%s holds more than %d GiB or %d files, too much to copy; keep large inputs outside it, "
         "and name them by absolute paths",
         folder, (int)(MAX_TREE_BYTES >> 30), MAX_TREE_FILES);
    return NULL;
}

GHashTable *tree_list_named(const char *command)
{
    GHashTable *files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_auto(GStrv) words = g_strsplit_set(command, " \t\n'\"<>;|&()=", -1);
    for (char **word = words; *word; word++) {
        struct stat status;
        /* /dev/stdout and its like would be our own. */
        if (**word != '/' || g_str_has_prefix(*word, "/dev/std") ||
            g_str_has_prefix(*word, "/dev/fd/") || g_str_has_prefix(*word, "/proc/") ||
            stat(*word, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        FileState state = {clock_from_timespec(status.st_ctim), status.st_size};
        g_hash_table_insert(files, g_strdup(*word), g_memdup2(&state, sizeof state));
    }
    return files;
}

GPtrArray *tree_changes(GHashTable *before, GHashTable *after)
{
    GPtrArray *names = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, after);
    for (void *name, *state; g_hash_table_iter_next(&each, &name, &state);) {
        const FileState *old = g_hash_table_lookup(before, name);
        if (!old || memcmp(old, state, sizeof *old) != 0)
            g_ptr_array_add(names, name);
    }
    g_ptr_array_sort(names, by_text);
    return names;
}

bool tree_copy_file(const char *from, const char *to, GError **error)
{
    g_auto(SpawnResult) cp = {0};
    return spawn_run(&(SpawnCommand){.words = WORDS("cp", "-a", "--reflink=auto", "--", from, to)},
                     &cp, error) &&
           (cp.wait_status == 0 || fail(error, "cannot copy %s: %.*s", from,
                                        (int)strcspn(cp.messages, "\n"), cp.messages));
}

bool tree_copy(const char *from, const char *to, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(from, 0, error);
    if (!folder)
        return false;
    if (mkdir(to, 0700) != 0)
        return fail_errno(error, errno, "cannot create %s", to);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(from, name, NULL);
        bool holds_copy = g_str_has_prefix(to, path) && to[strlen(path)] == '/';
        if (strcmp(name, ".git") != 0 && !holds_copy && !tree_copy_file(path, to, error))
            return false;
    }
    return true;
}
