/* A process's descendants, as the sources find them, on real processes. */
#include "tests/support/toolchain.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/process/tree.h"

typedef struct {
    pid_t child, grandchild;
    int gate; /* both live until it is closed */
} Family;

/* The grandchild is started by a second thread, whose children /proc lists apart. */
static void *fork_and_wait(void *fds)
{
    pid_t pid = fork();
    if (pid > 0 && write(((int *)fds)[1], &pid, sizeof pid) < 0)
        _exit(1);
    _exit(read(((int *)fds)[0], &pid, 1));
}

static Family start_family(void)
{
    int gate[2], report[2];
    assert_int_equal(pipe(gate) | pipe(report), 0);
    Family family = {.child = fork(), .gate = gate[1]};
    if (family.child == 0) {
        close(gate[1]);
        g_thread_join(g_thread_new("parent", fork_and_wait, (int[]){gate[0], report[1]}));
    }
    assert_int_equal(read(report[0], &family.grandchild, sizeof(pid_t)), sizeof(pid_t));
    close(gate[0]);
    close(report[0]);
    close(report[1]);
    return family;
}

static bool lists(GArray *threads, pid_t tid)
{
    bool is_listed = false;
    for (guint i = 0; i < threads->len; i++)
        is_listed |= g_array_index(threads, pid_t, i) == tid;
    g_array_unref(threads);
    return is_listed;
}

static bool append_pid(void *pids, pid_t pid)
{
    return g_array_append_val(pids, pid) != NULL;
}

static GArray *visit_own_tree(void)
{
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    assert_true(process_tree_visit(getpid(), append_pid, pids));
    return pids;
}

static void only_a_lasting_tree_keeps_orphans(G_GNUC_UNUSED void **state)
{
    Family family = start_family();
    ProcessTree *tree = process_tree_new(getpid());
    assert_true(lists(process_tree_threads(tree), family.grandchild));
    assert_true(lists(visit_own_tree(), family.grandchild));

    kill(family.child, SIGKILL);
    waitpid(family.child, NULL, 0);
    assert_true(lists(process_tree_threads(tree), family.grandchild));
    assert_false(lists(process_tree_threads(tree), family.child));
    assert_false(lists(visit_own_tree(), family.grandchild));

    process_tree_remove(tree, family.grandchild);
    assert_false(lists(process_tree_threads(tree), family.grandchild));
    process_tree_add(tree, family.grandchild);
    assert_true(lists(process_tree_threads(tree), family.grandchild));
    process_tree_free(tree);
    close(family.gate);
}

static void note_process(void *pids, TaskId task, G_GNUC_UNUSED const TaskTimes *times,
                         int64_t used_ns)
{
    assert_true(used_ns > 0);
    g_hash_table_add(pids, GINT_TO_POINTER(task.pid));
}

static void one_scan_reaches_every_generation(G_GNUC_UNUSED void **state)
{
    Family family = start_family();
    ProcessTree *tree = process_tree_new(family.child);
    for (TaskTimes times = {0}; times.cpu_ns == 0; g_usleep(1000))
        assert_true(task_read_times((TaskId){family.grandchild, family.grandchild}, &times));
    g_autoptr(GHashTable) ran = g_hash_table_new(NULL, NULL);
    assert_true(process_tree_scan(tree, note_process, ran) > 0);
    assert_true(g_hash_table_contains(ran, GINT_TO_POINTER(family.grandchild)));
    close(family.gate);
    waitpid(family.child, NULL, 0);
    process_tree_free(tree);
}

enum {
    CHILDREN = 1500, /* /proc needs several pages to list them */
};

/* Half of them, from the first on. */
static void *reap_older_children(void *children)
{
    for (int i = 0; i < CHILDREN / 2; i++) {
        waitpid(((pid_t *)children)[i], NULL, 0);
        g_usleep(100);
    }
    return NULL;
}

static void no_child_is_missed_while_others_are_reaped(G_GNUC_UNUSED void **state)
{
    int gate[2];
    assert_int_equal(pipe(gate), 0);
    pid_t children[CHILDREN];
    for (int i = 0; i < CHILDREN; i++) {
        assert_true((children[i] = fork()) >= 0);
        if (children[i] == 0)
            _exit(i >= CHILDREN / 2 && close(gate[1]) == 0 && read(gate[0], &i, 1));
    }
    GThread *reaper = g_thread_new("reaper", reap_older_children, children);
    int missed = 0;
    while (kill(children[CHILDREN / 2 - 1], 0) == 0) {
        g_autoptr(GArray) threads = visit_own_tree();
        for (int i = CHILDREN / 2; i < CHILDREN; i++)
            missed += !lists(g_array_ref(threads), children[i]);
    }
    g_thread_join(reaper);
    close(gate[0]);
    close(gate[1]);
    for (int i = CHILDREN / 2; i < CHILDREN; i++)
        waitpid(children[i], NULL, 0);
    assert_int_equal(missed, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_lasting_tree_keeps_orphans),
        cmocka_unit_test(one_scan_reaches_every_generation),
        cmocka_unit_test(no_child_is_missed_while_others_are_reaped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
