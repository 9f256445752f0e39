#include "collector/stop/skip_reason.h"

#include <errno.h>
#include <linux/capability.h>

#include "base/error.h"
#include "collector/perf/kernel.h"
#include "collector/process/maps.h"
#include "collector/stop/x86/abi.h"

#define AS_ROOT "record as root, since the lookahead source never stops a thread"

const SkipText skip_texts[SKIP_COUNT] = {
    [SKIP_GONE] = {"has ended, or is not a user process", NULL},
    [SKIP_NOT_64_BIT] = {"runs 32-bit code", "only " PROCESSOR_NAME " code can be sampled"},
    [SKIP_PRIVILEGED] = {"is setuid, protects its memory or is another user's",
                         "record as root to sample it"},
    [SKIP_SANITIZED] = {"uses LeakSanitizer, which fails if it is traced",
                        "build it without, or use the lookahead source"},
    [SKIP_TRACED] = {"is already traced",
                     "end its debugger or tracer, or use the lookahead source"},
    [SKIP_YAMA] = {"is protected by the Yama module",
                   "have pathprof start it, or set the sysctl kernel.yama.ptrace_scope to 0"},
    [SKIP_FORBIDDEN] = {"cannot be traced under this security policy",
                        "allow ptrace and process_vm_readv"},
    [SKIP_SECCOMP] = {"has a seccomp filter of its own, which might kill it after a stop",
                      "turn its sandbox off, or " AS_ROOT},
    [SKIP_NO_TRACER] = {"cannot be stopped, as our tracer has ended or cannot start",
                        "check the limits on processes and timers, and record again"},
    [SKIP_UNPROVEN] =
        {"works only briefly between calls that a stop might end early, such as epoll_wait",
         AS_ROOT},
    [SKIP_UNSAFE_CALL] = {"makes calls that a stop might cut short, such as a blocking write",
                          AS_ROOT},
    [SKIP_SIGNAL_RISK] = {"cannot be stopped without the risk of ending another thread's wait",
                          AS_ROOT},
};

/* The layout of memory shows a statically linked sanitizer too, which no file name would. */
static bool is_sanitized(Maps *maps)
{
    static const uint64_t sanitizer_addresses[] = {SANITIZER_ADDRESSES};
    for (size_t i = 0; i < G_N_ELEMENTS(sanitizer_addresses); i++) {
        MapsEntry entry;
        if (maps_find(maps, sanitizer_addresses[i], &entry) && entry.file.inode == 0 &&
            entry.mapping.start == sanitizer_addresses[i])
            return true;
    }
    return false;
}

/*
 * Filters cannot be read, but they are only ever added to. So the same number means the same
 * filters in our own descendants, and wherever a container gave them to its first process.
 */
int skip_shared_filters(const Target *target)
{
    int ours = task_status((TaskId){getpid(), getpid()}).seccomp_filters;
    return ours > 0 && (target->before_exec || task_status((TaskId){1, 1}).seccomp_filters == ours)
               ? ours
               : 0;
}

static int64_t yama_scope(void)
{
    return kernel_number("/proc/sys/kernel/yama/ptrace_scope");
}

bool yama_needs_ancestor(void)
{
    return yama_scope() == 1 &&
           !(task_status((TaskId){getpid(), getpid()}).capabilities & 1U << CAP_SYS_PTRACE);
}

SkipReason skip_reason_of(TaskId task, const TaskStat *stat, const TaskStatus *status,
                          int shared_filters)
{
    g_auto(Maps) maps = MAPS_INIT;
    if (!maps_open(&maps, task))
        return errno == EACCES || errno == EPERM ? SKIP_PRIVILEGED : SKIP_GONE;
    if (stat->stack_start == 0)
        return SKIP_GONE;
    if (stat->stack_start <= UINT32_MAX)
        return SKIP_NOT_64_BIT;
    if (status->tracer != 0)
        return SKIP_TRACED;
    if (status->seccomp_filters != 0 && status->seccomp_filters != shared_filters)
        return SKIP_SECCOMP;
    return is_sanitized(&maps) ? SKIP_SANITIZED : SKIP_NONE;
}

SkipReason skip_reason_of_errno(TaskId task, int number)
{
    TaskStatus status;
    TaskStat stat;
    if (number == ESRCH || !task_read_status(task, &status) || !task_read_stat(task, &stat))
        return SKIP_GONE;
    if (number == EPIPE)
        return SKIP_NO_TRACER;
    SkipReason reason = skip_reason_of(task, &stat, &status, status.seccomp_filters);
    if (reason == SKIP_GONE || reason == SKIP_PRIVILEGED || reason == SKIP_TRACED)
        return reason;
    return yama_scope() != 0 ? SKIP_YAMA : SKIP_FORBIDDEN;
}

static SkipReason prove_thread(TaskId task, const Target *target)
{
    TaskStat stat;
    TaskStatus status;
    if (!task_read_stat(task, &stat) || !task_read_status(task, &status))
        return SKIP_GONE;
    SkipReason reason = skip_reason_of(task, &stat, &status, skip_shared_filters(target));
    /* Until its exec, a command is a copy of the recorder, which may be sanitized itself. */
    if (reason != SKIP_NONE && !(reason == SKIP_SANITIZED && target->before_exec))
        return reason;
    /* No thread has the id 0, so any other error means that the call itself is forbidden. */
    if (ptrace(PTRACE_SEIZE, 0, NULL, NULL) != 0 && errno != ESRCH)
        return SKIP_FORBIDDEN;
    /* Reading needs the same right as tracing. */
    char byte;
    return task_read_memory(task, stat.stack_start, &byte, 1) || errno == EFAULT
               ? SKIP_NONE
               : skip_reason_of_errno(task, errno);
}

bool skip_check_target(const Target *target, GError **error)
{
    TaskId self = {getpid(), gettid()};
    if (target->pid == self.pid) {
        fail(error, "process %d is the recorder itself", self.pid);
        return error_add_remedy(error, "name another process");
    }
    if (access(task_path(self, "children").text, R_OK) != 0 ||
        access(task_path(self, "schedstat").text, R_OK) != 0)
        return fail(error, "the stop source needs /proc, from a kernel built with "
                           "CONFIG_PROC_CHILDREN and CONFIG_SCHED_INFO");
    g_autoptr(GArray) threads = process_list_threads(target->pid);
    SkipReason reason = SKIP_GONE;
    /* The first thread may have ended before the others. */
    for (guint i = 0; i < threads->len && reason == SKIP_GONE; i++)
        reason = prove_thread((TaskId){target->pid, g_array_index(threads, pid_t, i)}, target);
    if (reason == SKIP_NONE)
        return true;
    fail(error, "process %d %s", target->pid, skip_texts[reason].cause);
    return skip_texts[reason].remedy && error_add_remedy(error, "%s", skip_texts[reason].remedy);
}
