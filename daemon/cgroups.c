#include "daemon/cgroups.h"

#include <dirent.h>
#include <fnmatch.h>
#include <glob.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collector/perf/kernel.h"

#define USUAL_MOUNT "/sys/fs/cgroup"

static char *find_mount(const char *controller)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return NULL;
    char *found = NULL;
    for (const struct mntent *mount; !found && (mount = getmntent(mounts));)
        if (*controller ? strcmp(mount->mnt_type, "cgroup") == 0 && hasmntopt(mount, controller)
                        : strcmp(mount->mnt_type, "cgroup2") == 0)
            found = g_strdup(mount->mnt_dir);
    endmntent(mounts);
    return found;
}

static void tree_clear(void *tree)
{
    g_free(((CgroupTree *)tree)->root);
}

GArray *cgroups_list_trees(void)
{
    static const char *const controllers[] = {"", "name=systemd", "perf_event"};
    GArray *trees = g_array_new(FALSE, FALSE, sizeof(CgroupTree));
    g_array_set_clear_func(trees, tree_clear);
    for (size_t i = 0; i < G_N_ELEMENTS(controllers); i++) {
        CgroupTree tree = {find_mount(controllers[i]), controllers[i]};
        if (tree.root)
            g_array_append_val(trees, tree);
    }
    return trees;
}

static void list_subfolders(const char *root, const char *parent, GPtrArray *paths)
{
    g_autofree char *name = g_strconcat(root, parent, NULL);
    DIR *folder = opendir(name);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
            g_ptr_array_add(paths, g_strconcat(parent, "/", entry->d_name, NULL));
    closedir(folder);
}

GPtrArray *cgroups_list_units(const char *root)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    list_subfolders(root, "", paths);
    /* Only slices hold units. A service may give its own subgroups any names. */
    for (guint i = 0; i < paths->len; i++)
        if (g_str_has_suffix(paths->pdata[i], ".slice"))
            list_subfolders(root, paths->pdata[i], paths);
    return paths;
}

bool cgroups_is_unit(const char *path, const char *pattern)
{
    const char *name = strrchr(path, '/') + 1;
    /* systemd puts an underscore before a name that could be one of the kernel's files. */
    return fnmatch(pattern, name + (*name == '_'), FNM_NOESCAPE) == 0;
}

GPtrArray *cgroups_glob(const char *root, const char *pattern)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *as_typed = g_strconcat(USUAL_MOUNT, pattern, "/", NULL);
    bool has_root = g_str_has_prefix(as_typed, root) && as_typed[strlen(root)] == '/' &&
                    as_typed[strlen(root) + 1] && g_str_has_prefix(root, USUAL_MOUNT);
    g_autofree char *whole = has_root ? g_strdup(as_typed) : g_strconcat(root, pattern, "/", NULL);
    glob_t found;
    if (glob(whole, GLOB_NOESCAPE | GLOB_ONLYDIR | GLOB_NOSORT, NULL, &found) != 0)
        return paths;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i] + strlen(root);
        if (g_str_has_suffix(path, "/") && !strstr(path, "/./") && !strstr(path, "/../"))
            g_ptr_array_add(paths, g_strndup(path, strlen(path) - 1));
    }
    globfree(&found);
    return paths;
}

/* Each line is ID:CONTROLLERS:PATH. */
char *cgroups_of_process(pid_t pid, const char *controller)
{
    g_autofree char *name = g_strdup_printf("/proc/%d/cgroup", pid);
    g_autofree char *text = kernel_text(name);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        for (const char *each; line && (each = strsep(&controllers, ","));)
            if (strcmp(each, controller) == 0)
                return g_strdup(line);
    }
    return NULL;
}

GArray *cgroups_list_processes(const char *folder)
{
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, g_strdup(""));
    for (guint i = 0; i < paths->len; i++) {
        list_subfolders(folder, paths->pdata[i], paths);
        g_autofree char *name = g_strconcat(folder, paths->pdata[i], "/cgroup.procs", NULL);
        g_autofree char *text = kernel_text(name);
        for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
            pid_t pid = (pid_t)strtol(line, NULL, 10);
            if (pid > 0)
                g_array_append_val(pids, pid);
        }
    }
    return pids;
}

int cgroups_open_idle_event(int cgroup_fd, int cpu, int group_fd)
{
    struct perf_event_attr idle = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .read_format = PERF_FORMAT_GROUP,
        .disabled = 1,
        .exclude_kernel = 1,
    };
    return perf_open_with(idle, cgroup_fd, cpu, group_fd, PERF_FLAG_PID_CGROUP);
}

char *cgroups_explain_refusal(const CgroupTree *tree)
{
    g_autofree char *in_v1 = cgroups_of_process(getpid(), "perf_event");
    if (in_v1 || *tree->controller)
        return g_strdup("cgroup v1 keeps the perf_event controller apart from them; boot with "
                        "systemd.unified_cgroup_hierarchy=1");
    /* The kernel gives v2 its implicit controllers only when it first changes the tree's others. */
    return g_strdup_printf("they lack the perf_event controller; enable any other, as with 'echo "
                           "+pids >%s/cgroup.subtree_control', on a kernel with CONFIG_CGROUP_PERF",
                           tree->root);
}
