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

typedef struct {
    int leader_fd, member_fd;
} Pair;

struct Hotplug {
    GArray *cpus;  /* int */
    GArray *pairs; /* Pair */
};

static void pair_clear(void *data)
{
    Pair *pair = data;
    fd_clear(&pair->member_fd);
    fd_clear(&pair->leader_fd);
}

static void add_pairs(Hotplug *hotplug, const char *folder)
{
    AUTO_FD int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (guint i = 0; fd >= 0 && i < hotplug->cpus->len; i++) {
        int cpu = g_array_index(hotplug->cpus, int, i);
        Pair pair = {cgroups_open_idle_event(fd, cpu, -1), -1};
        if (pair.leader_fd >= 0 &&
            (pair.member_fd = cgroups_open_idle_event(fd, cpu, pair.leader_fd)) >= 0)
            g_array_append_val(hotplug->pairs, pair);
        else
            pair_clear(&pair);
    }
}

Hotplug *hotplug_new(bool has_cgroups)
{
    Hotplug *hotplug = g_new(Hotplug, 1);
    *hotplug = (Hotplug){kernel_online_cpus(), g_array_new(FALSE, FALSE, sizeof(Pair))};
    g_array_set_clear_func(hotplug->pairs, pair_clear);
    g_autoptr(GArray) trees = cgroups_list_trees();
    for (guint i = 0; has_cgroups && i < trees->len && hotplug->pairs->len == 0; i++)
        add_pairs(hotplug, g_array_index(trees, CgroupTree, i).root);
    return hotplug;
}

void hotplug_free(Hotplug *hotplug)
{
    if (!hotplug)
        return;
    g_array_unref(hotplug->pairs);
    g_array_unref(hotplug->cpus);
    g_free(hotplug);
}

bool hotplug_has_happened(const Hotplug *hotplug)
{
    for (guint i = 0; i < hotplug->pairs->len; i++) {
        uint64_t size_and_counts[3];
        if (read(g_array_index(hotplug->pairs, Pair, i).leader_fd, size_and_counts,
                 sizeof size_and_counts) != sizeof size_and_counts)
            return true;
    }
    g_autoptr(GArray) cpus = kernel_online_cpus();
    /* The list is empty only if it could not be read, as for want of a descriptor. */
    return cpus->len > 0 && (cpus->len != hotplug->cpus->len ||
                             memcmp(cpus->data, hotplug->cpus->data, cpus->len * sizeof(int)) != 0);
}
