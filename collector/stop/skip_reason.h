/* Whether a thread can be traced, and whether it should be. */
#pragma once

#include "collector/process/procfs.h"
#include "collector/source.h"

typedef enum {
    PERMIT_GRANTED,
    PERMIT_GONE,
    PERMIT_NOT_64_BIT,
    PERMIT_PRIVILEGED,
    PERMIT_SANITIZED,
    PERMIT_TRACED,
    PERMIT_YAMA,
    PERMIT_FORBIDDEN,
    PERMIT_SECCOMP,
    PERMIT_NO_TRACER,
    /* The rest concern one thread, and only for now. */
    PERMIT_UNPROVEN,
    PERMIT_FRAGILE,
    PERMIT_BYSTANDER,
    PERMIT_COUNT,
} Permit;

/* How many seccomp filters the target has in common with us, if it has no others. */
int permit_shared_filters(const Target *target);
/* Whether Yama lets us trace only our descendants. */
bool permit_needs_ancestor(void);

/* What can be told without tracing it. */
Permit permit_check(TaskId task, const TaskStat *stat, const TaskStatus *status,
                    int shared_filters);
/* Why a stop was refused with the errno value `number`. */
Permit permit_explain_refusal(TaskId task, int number);
/* The cause and the remedy, to follow "process N ". */
const char *permit_describe(Permit permit);

/* Whether the target could be sampled. It is not touched. */
bool permit_prove(const Target *target, GError **error);
