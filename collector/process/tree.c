#include "collector/process/tree.h"

#include <stdlib.h>
#include <unistd.h>

#include "collector/process/procfs.h"

typedef struct {
    pid_t pid, parent;
    uint64_t child_faults;
} Kinship;

static GArray *list_processes(void)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Kinship));
    g_autoptr(GDir) folder = g_dir_open("/proc", 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        pid_t pid = strtol(name, NULL, 10);
        TaskStat stat;
        if (pid > 0 && pid != getpid() && task_read_stat((TaskId){pid, pid}, &stat))
            g_array_append_vals(all, &(Kinship){pid, stat.parent, stat.child_faults}, 1);
    }
    return all;
}

GArray *process_tree_survey(pid_t root, uint64_t *child_faults)
{
    *child_faults = 0;
    g_autoptr(GArray) strangers = list_processes();
    g_autoptr(GArray) family = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_array_append_val(family, root);
    GArray *all = g_array_new(FALSE, FALSE, sizeof(pid_t));
    for (guint next = 0; next < family->len; next++) {
        pid_t pid = g_array_index(family, pid_t, next);
        g_autoptr(GArray) threads = process_list_threads(pid);
        g_array_append_vals(all, threads->data, threads->len);
        for (guint i = strangers->len; i-- > 0;) {
            Kinship other = g_array_index(strangers, Kinship, i);
            *child_faults += other.pid == root && pid == root ? other.child_faults : 0;
            if (other.parent != pid)
                continue;
            *child_faults += other.child_faults;
            g_array_append_val(family, other.pid);
            g_array_remove_index_fast(strangers, i);
        }
    }
    return all;
}

GArray *process_tree_threads(pid_t root)
{
    return process_tree_survey(root, &(uint64_t){0});
}
