/* Why a thread is not stopped: because it cannot be traced, or because that might harm it. */
#pragma once

#include "collector/process/procfs.h"
#include "collector/source.h"

typedef enum {
    SKIP_NONE,
    SKIP_GONE,
    SKIP_NOT_64_BIT,
    SKIP_PRIVILEGED,
    SKIP_SANITIZED,
    SKIP_TRACED,
    SKIP_YAMA,
    SKIP_FORBIDDEN,
    SKIP_SECCOMP,
    SKIP_NO_TRACER,
    /* The rest concern one thread, and only for now. */
    SKIP_UNPROVEN,
    SKIP_UNSAFE_CALL,
    SKIP_SIGNAL_RISK,
    SKIP_COUNT,
} SkipReason;

typedef struct {
    const char *cause;  /* follows "process N " */
    const char *remedy; /* NULL for SKIP_GONE */
} SkipText;

extern const SkipText skip_texts[SKIP_COUNT];

/* How many seccomp filters the target has in common with us, if it has no others. */
int skip_shared_filters(const Target *target);
/* Whether Yama lets us trace only our descendants. */
bool yama_needs_ancestor(void);

/* What can be told without tracing it. */
SkipReason skip_reason_of(TaskId task, const TaskStat *stat, const TaskStatus *status,
                          int shared_filters);
/* Why a stop was refused with the errno value `number`. */
SkipReason skip_reason_of_errno(TaskId task, int number);

/* Whether the target could be sampled. It is not touched. */
bool skip_check_target(const Target *target, GError **error);
