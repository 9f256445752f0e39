/* A process and its descendants, found through /proc. Those that become orphans stay in it. */
#pragma once

#include "collector/process/procfs.h"

typedef struct Family Family;

/* Told of each thread that has used `cpu_ns` more since the last scan, and stands at `times`. */
typedef void (*ThreadRan)(void *context, TaskId task, const TaskTimes *times, int64_t cpu_ns);

/* NULL if there is no such process. What it has run so far is not reported. */
Family *family_new(pid_t root);
void family_free(Family *family);

/* Returns the CPU time that the family has used since the last scan. */
int64_t family_scan(Family *family, ThreadRan thread_ran, void *context);
