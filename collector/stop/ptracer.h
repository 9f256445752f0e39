/*
 * The recorder never calls ptrace. It asks the tracer, a small process in a process group of its
 * own, for one stop at a time. The tracer ends each stop by itself, so nothing that happens to the
 * recorder can reach the thread that is held.
 */
#pragma once

#include <sys/user.h>

#include "collector/procfs.h"
#include "collector/x86/saved_vectors.h"

#define PTRACER_ARGUMENT "__tracer"

/* For the tracer and the thread that asks it, since a thread is held until both have run. */
#define PTRACER_SLICE_NS 500000

typedef struct Ptracer Ptracer;

typedef struct {
    TaskId task;
    int cpu; /* where it last ran */
    /* What the recorder saw when it judged the stop safe. If either has changed, there is none. */
    int64_t sleeps;
    int seccomp_filters;
} StopRequest;

typedef struct {
    struct user_regs_struct registers;
    bool has_vectors;
    SavedVectors vectors;
} ThreadState;

typedef enum {
    STOP_MISSED, /* the thread had gone to sleep or ended, or the tracer has died */
    STOP_REFUSED,
    STOP_IN_KERNEL,
    STOP_REPAIRED,
    STOP_EXPIRED, /* the thread was let go before the recorder had finished with it */
    STOP_COMPLETE,
} StopKind;

typedef struct {
    StopKind kind;
    int refusal;        /* an errno value */
    TaskTimes times;    /* at the stop, or after a repair */
    int64_t stopped_at; /* 0 if it is not known */
    int64_t released_at;
    int64_t tracer_cpu_ns;
} StopResult;

/* Called while the thread is stopped in its own code. What it read is valid if STOP_COMPLETE. */
typedef void (*WhileHeld)(void *context, const ThreadState *state);

Ptracer *ptracer_new(GError **error);
void ptracer_free(Ptracer *tracer);

/*
 * fork(), for a command that will be sampled. Where Yama lets only its ancestors trace a process,
 * the child is started by a tracer, and `*parent` is set to that.
 */
pid_t ptracer_fork(Ptracer **parent);
/* Ends such a tracer, and frees it. Returns its child's status, as waitpid() gives it. */
int ptracer_reap(Ptracer *parent);

/* Gives up once `stop_fd` is readable, and is of no further use until that stop has ended. */
StopResult ptracer_stop_thread(Ptracer *tracer, const StopRequest *request, int stop_fd,
                               WhileHeld held, void *context);

/* What this program does when its first argument is PTRACER_ARGUMENT. */
G_NORETURN void ptracer_main(void);
