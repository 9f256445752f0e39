#include "collector/process/tree.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/log.h"

enum {
    MAX_LISTINGS = 8,
};

typedef struct {
    pid_t pid;
    uint64_t start_time;
    int64_t cpu_ns;            /* at the last scan */
    GHashTable *thread_cpu_ns; /* the same, by thread id */
} Process;

/* Children join at the end of the queue, so one pass over it reaches every generation. */
struct ProcessTree {
    GQueue processes;
    GHashTable *links; /* into the queue, by pid */
};

static bool has(const ProcessTree *tree, pid_t pid)
{
    return g_hash_table_contains(tree->links, GINT_TO_POINTER(pid));
}

/* With a `parent` other than 0, only if that still is its parent. */
static void add_process(ProcessTree *tree, pid_t pid, pid_t parent)
{
    TaskStat stat;
    if (has(tree, pid) || !task_read_stat((TaskId){pid, pid}, &stat) ||
        (parent && stat.parent != parent))
        return;
    Process process = {pid, stat.start_time, 0, g_hash_table_new(NULL, NULL)};
    g_queue_push_tail(&tree->processes, g_memdup2(&process, sizeof process));
    g_hash_table_insert(tree->links, GINT_TO_POINTER(pid), tree->processes.tail);
}

void process_tree_add(ProcessTree *tree, pid_t pid)
{
    process_tree_remove(tree, pid); /* an earlier process with that id may have ended unseen */
    add_process(tree, pid, 0);
}

void process_tree_remove(ProcessTree *tree, pid_t pid)
{
    GList *link = NULL;
    if (!g_hash_table_steal_extended(tree->links, GINT_TO_POINTER(pid), NULL, (void **)&link))
        return;
    g_hash_table_unref(((Process *)link->data)->thread_cpu_ns);
    g_free(link->data);
    g_queue_delete_link(&tree->processes, link);
}

ProcessTree *process_tree_new(pid_t root)
{
    static bool has_warned;
    if (!has_warned &&
        access(task_path((TaskId){getpid(), gettid()}, "children").text, R_OK) != 0) {
        log_line("this kernel lacks CONFIG_PROC_CHILDREN, so child processes may not be sampled");
        has_warned = true;
    }
    ProcessTree *tree = g_new(ProcessTree, 1);
    *tree = (ProcessTree){G_QUEUE_INIT, g_hash_table_new(NULL, NULL)};
    add_process(tree, root, 0);
    return tree;
}

void process_tree_free(ProcessTree *tree)
{
    if (!tree)
        return;
    while (tree->processes.head)
        process_tree_remove(tree, ((Process *)tree->processes.head->data)->pid);
    g_hash_table_unref(tree->links);
    g_free(tree);
}

/* Returns the children as /proc listed them. */
static GArray *add_children(ProcessTree *tree, TaskId parent)
{
    GArray *children = task_list_children(parent);
    pid_t self = getpid();
    for (guint i = 0; i < children->len; i++)
        if (g_array_index(children, pid_t, i) != self)
            add_process(tree, g_array_index(children, pid_t, i), parent.pid);
    return children;
}

/*
 * The kernel resumes its list of children by counting from the start. So if a child that it has
 * listed is reaped meanwhile, it passes over a living one. A list of which none has gone is whole.
 * A scan does without this check, since the parent has then run, and the next scan lists it again.
 */
static void add_all_children(ProcessTree *tree, TaskId parent)
{
    bool is_whole = false;
    for (int listings = 0; !is_whole && listings < MAX_LISTINGS; listings++) {
        g_autoptr(GArray) children = add_children(tree, parent);
        is_whole = true;
        for (guint i = 0; is_whole && i < children->len; i++)
            is_whole = kill(g_array_index(children, pid_t, i), 0) == 0 || errno != ESRCH;
    }
}

static bool is_alive(const Process *process)
{
    TaskStat stat;
    return task_read_stat((TaskId){process->pid, process->pid}, &stat) &&
           stat.start_time == process->start_time;
}

/* Returns the link after the one that it removes. */
static GList *remove_link(ProcessTree *tree, GList *link)
{
    GList *next = link->next;
    process_tree_remove(tree, ((Process *)link->data)->pid);
    return next;
}

/* Returns its threads. */
static GArray *add_children_of_process(ProcessTree *tree, pid_t pid)
{
    GArray *threads = process_list_threads(pid);
    /* The first comes last, since it adopts the children of any thread that ends meanwhile. */
    for (guint i = threads->len; i-- > 0;)
        add_all_children(tree, (TaskId){pid, g_array_index(threads, pid_t, i)});
    return threads;
}

GArray *process_tree_threads(ProcessTree *tree)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(pid_t));
    for (GList *link = tree->processes.head; link;) {
        const Process *process = link->data;
        if (!is_alive(process)) {
            link = remove_link(tree, link);
            continue;
        }
        g_autoptr(GArray) threads = add_children_of_process(tree, process->pid);
        g_array_append_vals(all, threads->data, threads->len);
        link = link->next;
    }
    return all;
}

bool process_tree_visit(pid_t root, bool (*visit)(void *context, pid_t pid), void *context)
{
    ProcessTree *tree = process_tree_new(root);
    bool goes_on = true;
    for (const GList *link = tree->processes.head; link && goes_on; link = link->next) {
        const Process *process = link->data;
        if (!is_alive(process))
            continue;
        goes_on = visit(context, process->pid);
        g_array_unref(add_children_of_process(tree, process->pid));
    }
    process_tree_free(tree);
    return goes_on;
}

static void scan_threads(ProcessTree *tree, Process *process, ThreadRan thread_ran, void *context)
{
    g_autoptr(GHashTable) before = process->thread_cpu_ns;
    process->thread_cpu_ns = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) threads = process_list_threads(process->pid);
    for (guint i = 0; i < threads->len; i++) {
        TaskId task = {process->pid, g_array_index(threads, pid_t, i)};
        TaskTimes times;
        if (!task_read_times(task, &times))
            continue;
        void *key = GINT_TO_POINTER(task.tid);
        int64_t used = times.cpu_ns - (intptr_t)g_hash_table_lookup(before, key);
        g_hash_table_insert(process->thread_cpu_ns, key, (void *)times.cpu_ns);
        /* If the time has gone down, the id is now a new thread's. */
        if (used != 0 && thread_ran)
            thread_ran(context, task, &times, used > 0 ? used : times.cpu_ns);
        /* A thread that has not run has no new child, but the first adopts those of ended ones. */
        if (used != 0 || i == 0)
            g_array_unref(add_children(tree, task));
    }
}

int64_t process_tree_scan(ProcessTree *tree, ThreadRan thread_ran, void *context)
{
    int64_t total = 0;
    for (GList *link = tree->processes.head; link;) {
        Process *process = link->data;
        int64_t cpu_ns = process_cpu_ns(process->pid);
        if (cpu_ns != process->cpu_ns) {
            if (cpu_ns < 0 || !is_alive(process)) {
                link = remove_link(tree, link);
                continue;
            }
            total += MAX(cpu_ns - process->cpu_ns, 0);
            process->cpu_ns = cpu_ns;
            scan_threads(tree, process, thread_ran, context);
        }
        link = link->next;
    }
    return total;
}
