/* Finds units and cgroups in the mounted trees. Paths are as /proc/PID/cgroup gives them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    char *root;
    const char *controller; /* of a v1 tree; "" for v2 */
} CgroupTree;

/* Those of v2, of systemd in v1, and of perf_event in v1 that are mounted, in that order. */
GArray *cgroups_list_trees(void);

/* The paths of the system manager's units. A user's own units are not among them. */
GPtrArray *cgroups_list_units(const char *root);
/* Whether a path of that list is a unit that fits the pattern. */
bool cgroups_is_unit(const char *path, const char *pattern);

/* The paths that fit the pattern, which may begin with the root's name in /sys/fs/cgroup. */
GPtrArray *cgroups_glob(const char *root, const char *pattern);

/* Its path in the tree with that controller, or NULL if it has none. The caller frees it. */
char *cgroups_of_process(pid_t pid, const char *controller);
/* The pids in a cgroup's folder and below it. */
GArray *cgroups_list_processes(const char *folder);

/* An event that is never enabled, and reads as a group. Returns -1 with errno set. */
int cgroups_open_idle_event(int cgroup_fd, int cpu, int group_fd);
/* Why cgroups of that tree take no perf events, and the remedy. The caller frees it. */
char *cgroups_explain_refusal(const CgroupTree *tree);
