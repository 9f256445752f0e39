/*
 * The recorder never calls ptrace. It asks the tracer, a small process in a process group of its
 * own, for each stop. The tracer ends the stop by itself, so nothing that happens to the recorder
 * can reach the thread that is held.
 *
 * Each request gets the reply PTRACER_DONE. If the thread has stopped in its own code, PTRACER_HELD
 * comes first. What the recorder then reads of the thread is valid only before `released_at`.
 */
#pragma once

#include "collector/process/procfs.h"
#include "collector/stop/x86/abi.h"

#define PTRACER_ARGUMENT "__tracer"
#define PTRACER_NAME "pp-tracer"
#define PTRACER_RELEASE_SIGNAL SIGUSR1

/* A thread stops only once it has a CPU, and the others must be sampled meanwhile. */
#define PTRACER_MAX_STOPS 8

/* For the tracer and the thread that asks it, since a thread is held until both have run. */
#define PTRACER_SLICE_NS 500000

typedef struct Ptracer Ptracer;

typedef struct {
    int id; /* for the replies */
    TaskId task;
    int cpu; /* where it last ran */
    /* What the recorder saw when it judged the stop safe. If either has changed, there is none. */
    int64_t sleeps;
    int seccomp_filters;
} StopRequest;

typedef struct {
    Registers registers;
    bool has_vectors;
    SavedVectors vectors;
} ThreadState;

typedef enum {
    STOP_MISSED, /* the thread had gone to sleep or ended, or the tracer has died */
    STOP_REFUSED,
    STOP_IN_KERNEL,
    STOP_REPAIRED,
    STOP_IN_OWN_CODE,
} StopKind;

typedef struct {
    StopKind kind;
    int refusal;        /* an errno value */
    TaskTimes times;    /* at the stop, or after a repair */
    int64_t stopped_at; /* 0 if it is not known */
    int64_t released_at;
    int64_t tracer_cpu_ns;
} StopResult;

typedef struct {
    enum {
        PTRACER_HELD,
        PTRACER_DONE,
        PTRACER_DIED, /* no request that is open will get a reply */
    } kind;
    int id;
    pid_t holder; /* the tracer's thread */
    union {
        ThreadState state;
        StopResult result;
    };
} PtracerReply;

Ptracer *ptracer_new(GError **error);
void ptracer_free(Ptracer *tracer);

/*
 * fork(), for a command that will be sampled. Where Yama lets only its ancestors trace a process,
 * the child is started by a tracer, and `*parent` is set to that.
 */
pid_t ptracer_fork(Ptracer **parent);
/* Ends such a tracer, and frees it. Returns its child's status, as waitpid() gives it. */
int ptracer_reap(Ptracer *parent);

/* False if there is no tracer, and none can be started. */
bool ptracer_request(Ptracer *tracer, const StopRequest *request);
/* Readable when there is a reply. It changes, and may be negative. */
int ptracer_fd(const Ptracer *tracer);
void ptracer_receive(Ptracer *tracer, PtracerReply *reply);
/* Ends a hold before its time is up. */
void ptracer_release(const Ptracer *tracer, const PtracerReply *held);

/* What this program does when its first argument is PTRACER_ARGUMENT. */
G_NORETURN void ptracer_main(void);
