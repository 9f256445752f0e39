#include "daemon/target_files.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "collector/process/maps.h"
#include "daemon/cgroups.h"
#include "daemon/target_profile.h"

enum {
    MAX_PROCESSES_OF_TARGET = 64,
};

struct TargetFiles {
    TargetSet *set;
    GStrv names;
    GHashTable *mapped; /* the set of key_of(); NULL until it is needed */
    unsigned processes[MAX_ACCOUNTS];
};

TargetFiles *target_files_new(const Config *config, TargetSet *set)
{
    TargetFiles *files = g_new0(TargetFiles, 1);
    files->set = set;
    files->names = target_profile_names(config);
    return files;
}

void target_files_free(TargetFiles *files)
{
    if (!files)
        return;
    g_strfreev(files->names);
    g_clear_pointer(&files->mapped, g_hash_table_unref);
    g_free(files);
}

/* Without the device, for which an overlay gives one number to stat() and another to the maps. */
static char *key_of(uint32_t target, uint64_t inode, const char *path)
{
    const char *name = basename(path);
    return g_strdup_printf("%u %" PRIu64 " %.*s", target, inode, (int)strcspn(name, " "), name);
}

static void add_process(TargetFiles *files, uint32_t target, pid_t pid)
{
    g_auto(Maps) maps = MAPS_INIT;
    if (files->processes[target]++ >= MAX_PROCESSES_OF_TARGET ||
        !maps_open(&maps, (TaskId){pid, pid}))
        return;
    MapsEntry entry;
    for (size_t position = 0; maps_next(&maps, &position, &entry);)
        if (entry.file.inode)
            g_hash_table_add(files->mapped, key_of(target, entry.file.inode, entry.name));
}

static void add_member(void *context, TargetMember *member)
{
    TargetFiles *files = context;
    if (member->cgroup_fd < 0) {
        add_process(files, member->account, member->pid);
    } else if (files->processes[member->account] < MAX_PROCESSES_OF_TARGET) {
        g_autoptr(GArray) pids = cgroups_list_processes(FD_PATH(member->cgroup_fd));
        for (guint i = 0; i < pids->len; i++)
            add_process(files, member->account, g_array_index(pids, pid_t, i));
    }
}

GStrv target_files_find(TargetFiles *files, int fd, const char *path)
{
    if (g_strv_length(files->names) == 1)
        return g_strdupv(files->names);
    if (!files->mapped) {
        files->mapped = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_autoptr(GPtrArray) members = NULL;
        target_set_follow(files->set, &members, add_member, add_member, files);
    }
    struct stat status = {0};
    fstat(fd, &status);
    g_autoptr(GStrvBuilder) found = g_strv_builder_new();
    for (guint i = 0; files->names[i]; i++) {
        g_autofree char *key = key_of(i, status.st_ino, path);
        if (g_hash_table_contains(files->mapped, key))
            g_strv_builder_add(found, files->names[i]);
    }
    return g_strv_builder_end(found);
}
