#include "collector/stop/tracee.h"

#include <errno.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum {
    SYSTEM_CALL_TRAP = SIGTRAP | 0x80,
};

/* Fails only if the tracee has been killed. */
static bool request(Tracee *tracee, enum __ptrace_request what, uintptr_t data)
{
    if (tracee->state != TRACEE_LOST && ptrace(what, tracee->task.tid, NULL, data) != 0)
        tracee->state = TRACEE_LOST;
    return tracee->state != TRACEE_LOST;
}

bool tracee_seize(Tracee *tracee, TaskId task)
{
    *tracee = (Tracee){.task = task, .state = TRACEE_RELEASED};
    uintptr_t options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;
    if (ptrace(PTRACE_SEIZE, task.tid, NULL, options) != 0)
        return false;
    tracee->state = TRACEE_RUNNING;
    return true;
}

void tracee_interrupt(Tracee *tracee)
{
    /* This fails if an exec has changed the thread's id, and then the exec stops it. */
    ptrace(PTRACE_INTERRUPT, tracee->task.tid, NULL, NULL);
}

static TraceeState kind_of_stop(int status)
{
    switch (status >> 8) {
    case PTRACE_EVENT_EXEC:
        return TRACEE_EXECED;
    case PTRACE_EVENT_STOP:
        return (status & 0xff) == SIGTRAP ? TRACEE_INTERRUPTED : TRACEE_GROUP_STOP;
    default:
        return status == SYSTEM_CALL_TRAP ? TRACEE_AT_CALL : TRACEE_SIGNALLED;
    }
}

/* A first thread that has ended is not reported until the others have too. */
static bool is_zombie(TaskId task)
{
    TaskStat stat;
    return task_read_stat(task, &stat) && stat.state == 'Z';
}

static bool check(Tracee *tracee, int options)
{
    if (tracee->state != TRACEE_RUNNING)
        return tracee->state != TRACEE_LOST;
    siginfo_t info = {0};
    if (waitid(P_ALL, 0, &info, WEXITED | WNOWAIT | __WALL | __WNOTHREAD | options) != 0) {
        if (errno != EINTR || is_zombie(tracee->task))
            tracee->state = TRACEE_LOST;
        return false;
    }
    if (info.si_pid == 0)
        return false;
    if (info.si_code != CLD_TRAPPED) {
        tracee->state = TRACEE_LOST;
        return false;
    }
    tracee->task.tid = info.si_pid;
    tracee->state = kind_of_stop(info.si_status);
    tracee->signal = tracee->state == TRACEE_SIGNALLED ? info.si_status : 0;
    if (tracee->state == TRACEE_EXECED) {
        /* Requests under a changed id are refused until this event, with no signal, is taken. */
        waitid(P_PID, info.si_pid, &info, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
    }
    return request(tracee, GET_REGISTERS, (uintptr_t)&tracee->registers);
}

bool tracee_poll(Tracee *tracee)
{
    return check(tracee, WNOHANG);
}

bool tracee_wait(Tracee *tracee)
{
    while (!check(tracee, 0))
        if (tracee->state == TRACEE_LOST)
            return false;
    return true;
}

bool tracee_run_to_next_stop(Tracee *tracee)
{
    if (!request(tracee, PTRACE_SYSCALL, tracee->signal))
        return false;
    tracee->state = TRACEE_RUNNING;
    return tracee_wait(tracee);
}

bool tracee_read_vectors(const Tracee *tracee, SavedVectors *vectors)
{
    struct iovec room = {vectors, sizeof *vectors};
    return ptrace(PTRACE_GETREGSET, tracee->task.tid, VECTOR_REGISTER_SET, &room) == 0 &&
           room.iov_len >= MIN_VECTOR_BYTES;
}

bool tracee_set_registers(Tracee *tracee, const Registers *registers)
{
    return request(tracee, SET_REGISTERS, (uintptr_t)registers);
}

void tracee_release(Tracee *tracee)
{
    if (request(tracee, PTRACE_DETACH, tracee->signal))
        tracee->state = TRACEE_RELEASED;
}
