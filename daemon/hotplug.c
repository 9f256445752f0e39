/*
 * An event that the kernel has taken off its CPU reads like an idle one, and a suspend sends no
 * uevent. But the kernel also breaks up the groups of such events. So each CPU gets a group of two
 * events that are never enabled. If reading the leader gives only one count, the CPU has been away.
 */
#include "daemon/hotplug.h"

#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "collector/perf/kernel.h"
#include "daemon/cgroups.h"

struct Hotplug {
    GArray *cpus;   /* int */
    GArray *events; /* descriptors: for each CPU, the leader of a group and then its member */
};

static void open_groups(Hotplug *hotplug, const char *cgroup)
{
    AUTO_FD int fd = open(cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (guint i = 0; fd >= 0 && i < hotplug->cpus->len; i++) {
        int cpu = g_array_index(hotplug->cpus, int, i);
        AUTO_FD int leader = cgroups_open_idle_event(fd, cpu, -1);
        int member = leader < 0 ? -1 : cgroups_open_idle_event(fd, cpu, leader);
        if (member >= 0)
            g_array_append_vals(hotplug->events, (int[]){g_steal_fd(&leader), member}, 2);
    }
}

Hotplug *hotplug_new(bool has_cgroups)
{
    Hotplug *hotplug = g_new(Hotplug, 1);
    *hotplug = (Hotplug){kernel_online_cpus(), g_array_new(FALSE, FALSE, sizeof(int))};
    g_array_set_clear_func(hotplug->events, (GDestroyNotify)fd_clear);
    g_autoptr(GArray) trees = cgroups_list_trees();
    for (guint i = 0; has_cgroups && i < trees->len && hotplug->events->len == 0; i++)
        open_groups(hotplug, g_array_index(trees, CgroupTree, i).root);
    return hotplug;
}

void hotplug_free(Hotplug *hotplug)
{
    if (!hotplug)
        return;
    g_array_unref(hotplug->events);
    g_array_unref(hotplug->cpus);
    g_free(hotplug);
}

bool hotplug_has_happened(const Hotplug *hotplug)
{
    for (guint i = 0; i < hotplug->events->len; i += 2) {
        uint64_t size_and_counts[3];
        if (read(g_array_index(hotplug->events, int, i), size_and_counts, sizeof size_and_counts) !=
            sizeof size_and_counts)
            return true;
    }
    g_autoptr(GArray) cpus = kernel_online_cpus();
    /* The list is empty only if it could not be read, as for want of a descriptor. */
    return cpus->len > 0 && (cpus->len != hotplug->cpus->len ||
                             memcmp(cpus->data, hotplug->cpus->data, cpus->len * sizeof(int)) != 0);
}
