/* Where a perf event is opened, and which new tasks inherit it. */
#pragma once

#include "collector/perf/kernel.h"
#include "collector/target_set.h"

typedef enum {
    ATTACH_TREE,    /* a thread, and the threads and processes that it starts */
    ATTACH_THREADS, /* a thread, and the threads that it starts */
    ATTACH_CGROUP,
} AttachKind;

typedef struct {
    AttachKind kind;
    int id;  /* of the thread, or the cgroup's descriptor */
    int cpu; /* -1 for any, which a cgroup cannot have */
} AttachPoint;

/* An array with an AttachPoint for each pid_t in `threads`, which it takes over. */
GArray *attach_points_of_threads(AttachKind kind, GArray *threads);
/* The same for a cgroup on each online CPU, or each thread that a process has now. */
GArray *attach_points_of_member(const TargetMember *member);

/* Returns a descriptor, or -1 with an errno as the error's code. */
int attach_point_open(struct perf_event_attr attributes, AttachPoint point, GError **error);
