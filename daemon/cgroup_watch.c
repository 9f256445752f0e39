#include "daemon/cgroup_watch.h"

#include <string.h>
#include <sys/inotify.h>

#include "base/fd.h"
#include "daemon/cgroups.h"

enum {
    /* The kernel may keep the watch of a cgroup that has gone, so all are begun anew. */
    MAX_WATCHES = 1024,
};

struct CgroupWatch {
    int fd;
    int newest; /* the kernel numbers watches in rising order */
    bool is_settled;
};

CgroupWatch *cgroup_watch_new(void)
{
    return g_memdup2(&(CgroupWatch){.fd = -1}, sizeof(CgroupWatch));
}

void cgroup_watch_free(CgroupWatch *watch)
{
    if (!watch)
        return;
    fd_clear(&watch->fd);
    g_free(watch);
}

void cgroup_watch_begin(CgroupWatch *watch)
{
    if (watch->fd < 0 || watch->newest >= MAX_WATCHES) {
        fd_clear(&watch->fd);
        *watch = (CgroupWatch){.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    }
    char events[4096];
    watch->is_settled = true;
    while (read(watch->fd, events, sizeof events) > 0)
        watch->is_settled = false;
}

static void add_folder(CgroupWatch *watch, const char *root, const char *path)
{
    g_autofree char *folder = g_strconcat(root, path, NULL);
    int number = watch->newest < MAX_WATCHES
                     ? inotify_add_watch(watch->fd, folder, IN_CREATE | IN_DELETE | IN_MOVE)
                     : -1;
    watch->is_settled &= number > 0 && number <= watch->newest;
    watch->newest = MAX(watch->newest, number);
}

void cgroup_watch_units(CgroupWatch *watch, const char *root, const GPtrArray *units)
{
    add_folder(watch, root, "");
    for (guint i = 0; i < units->len; i++)
        if (g_str_has_suffix(units->pdata[i], ".slice"))
            add_folder(watch, root, units->pdata[i]);
}

void cgroup_watch_glob(CgroupWatch *watch, const char *root, const char *pattern)
{
    add_folder(watch, root, "");
    for (const char *slash = pattern; *slash && (slash = strchr(slash + 1, '/'));) {
        g_autofree char *above = g_strndup(pattern, slash - pattern);
        g_autoptr(GPtrArray) paths = cgroups_glob(root, above);
        for (guint i = 0; i < paths->len; i++)
            add_folder(watch, root, paths->pdata[i]);
    }
}

int cgroup_watch_fd(const CgroupWatch *watch)
{
    return watch->is_settled ? watch->fd : -1;
}
