#include "base/folder.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/compare.h"
#include "base/error.h"
#include "base/spawn.h"

enum {
    MAX_FOLDER_GIB = 8,
    MAX_FOLDER_FILES = 500000,
};

typedef struct {
    int64_t changed_ns, size;
} FileState;

FileList *file_list_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void file_list_add(FileList *list, const char *path, const struct stat *status)
{
    FileState state = {clock_from_timespec(status->st_ctim), status->st_size};
    g_hash_table_insert(list, g_strdup(path), g_memdup2(&state, sizeof state));
}

GPtrArray *file_list_changes(FileList *before, FileList *after)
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

FileList *folder_list(const char *folder, GError **error)
{
    g_autoptr(GHashTable) files = file_list_new();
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
        const char *name = entry->fts_path + strlen(folder);
        file_list_add(files, name + (*name == '/'), entry->fts_statp);
        bytes += entry->fts_statp->st_size;
        fits =
            bytes <= (uint64_t)MAX_FOLDER_GIB << 30 && g_hash_table_size(files) <= MAX_FOLDER_FILES;
    }
    fts_close(walk);
    if (fits)
        return g_steal_pointer(&files);
    fail(error,
         "%s holds more than %d GiB or %d files, too much to copy; keep large inputs outside it, "
         "and name them by absolute paths",
         folder, MAX_FOLDER_GIB, MAX_FOLDER_FILES);
    return NULL;
}

bool folder_copy(const char *from, const char *to, GError **error)
{
    g_auto(SpawnResult) cp = {0};
    return spawn_run(&(SpawnCommand){.words = WORDS("cp", "-a", "--reflink=auto", "--", from, to)},
                     &cp, error) &&
           (cp.wait_status == 0 || fail(error, "cannot copy %s: %.*s", from,
                                        (int)strcspn(cp.messages, "\n"), cp.messages));
}

void folder_remove(const char *path)
{
    FTS *walk =
        fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    if (!walk)
        return;
    for (FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D)
            chmod(entry->fts_path, S_IRWXU);
        else
            remove(entry->fts_path);
    fts_close(walk);
}
