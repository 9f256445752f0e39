/* The threads of a process and of its descendants, as /proc lists them now. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

/* An array of pid_t, without the caller's own process. Empty if there is no such process. */
GArray *process_tree_threads(pid_t root);

/* The same. While `child_faults` stays as it was, no process of the tree has been waited for, so
 * none has left orphans outside it. */
GArray *process_tree_survey(pid_t root, uint64_t *child_faults);
