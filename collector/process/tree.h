/*
 * A process and its descendants, found through /proc/PID/task/TID/children. A process stays in the
 * tree once it has been seen, even as an orphan, and its start time guards against a reused id.
 * The recorder may descend from its own target; it is left out, and so are its workers.
 */
#pragma once

#include "collector/process/procfs.h"

typedef struct ProcessTree ProcessTree;

/* The tree is empty if there is no such process. */
ProcessTree *process_tree_new(pid_t root);
void process_tree_free(ProcessTree *tree);

/* For a caller that hears of forks and exits sooner than the next listing would. */
void process_tree_add(ProcessTree *tree, pid_t pid);
void process_tree_remove(ProcessTree *tree, pid_t pid);

/* The ids of all its threads now, as an array of pid_t. */
GArray *process_tree_threads(ProcessTree *tree);

/* Visits each process of that tree before it lists its children. Fails if a visit does. */
bool process_tree_visit(pid_t root, bool (*visit)(void *context, pid_t pid), void *context);

/* Is told of each thread that has used `used_ns` since the last scan, and now stands at `times`. */
typedef void (*ThreadRan)(void *context, TaskId task, const TaskTimes *times, int64_t used_ns);

/*
 * Returns the CPU time that the tree has used since the last scan. It is cheap enough to call every
 * few milliseconds, because a process that has not run costs one system call. With `thread_ran`
 * NULL, it only notes where each thread stands.
 */
int64_t process_tree_scan(ProcessTree *tree, ThreadRan thread_ran, void *context);
