#include "collector/process/descendants.h"

#include <errno.h>
#include <signal.h>

#include "collector/process/procfs.h"
#include "collector/process/tree.h"

struct Descendants {
    pid_t root;
    GHashTable *start_times; /* by pid; an exit may go unseen, and a stranger get that pid */
};

Descendants *descendants_new(pid_t root)
{
    Descendants *tree = g_new(Descendants, 1);
    *tree = (Descendants){root, g_hash_table_new(NULL, NULL)};
    return tree;
}

void descendants_free(Descendants *tree)
{
    if (!tree)
        return;
    g_hash_table_unref(tree->start_times);
    g_free(tree);
}

/* NULL once it has ended. */
static void *start_time_of(pid_t pid)
{
    TaskStat stat;
    return task_read_stat((TaskId){pid, pid}, &stat) ? GSIZE_TO_POINTER(stat.start_time + 1) : NULL;
}

void descendants_add(Descendants *tree, pid_t pid)
{
    void *start_time = start_time_of(pid);
    if (start_time)
        g_hash_table_insert(tree->start_times, GINT_TO_POINTER(pid), start_time);
}

void descendants_remove(Descendants *tree, pid_t pid)
{
    g_hash_table_remove(tree->start_times, GINT_TO_POINTER(pid));
}

static void add_tree(pid_t root, GHashTable *listed, GArray *all)
{
    g_autoptr(GArray) threads = process_tree_threads(root);
    for (guint i = 0; i < threads->len; i++)
        if (g_hash_table_add(listed, GINT_TO_POINTER(g_array_index(threads, pid_t, i))))
            g_array_append_val(all, g_array_index(threads, pid_t, i));
}

static bool is_first_thread(pid_t thread)
{
    return tgkill(thread, thread, 0) == 0 || errno == EPERM;
}

GArray *descendants_threads(Descendants *tree)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    GArray *all = g_array_new(FALSE, FALSE, sizeof(pid_t));
    add_tree(tree->root, listed, all);
    GHashTableIter each;
    g_hash_table_iter_init(&each, tree->start_times);
    for (void *pid, *start_time; g_hash_table_iter_next(&each, &pid, &start_time);)
        if (!g_hash_table_contains(listed, pid) &&
            start_time_of(GPOINTER_TO_INT(pid)) == start_time)
            add_tree(GPOINTER_TO_INT(pid), listed, all);
    g_hash_table_remove_all(tree->start_times);
    for (guint i = 0; i < all->len; i++)
        if (is_first_thread(g_array_index(all, pid_t, i)))
            descendants_add(tree, g_array_index(all, pid_t, i));
    return all;
}
