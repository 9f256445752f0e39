#include "collector/stop/skip_reason.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/ptrace.h>

#include "base/error.h"
#include "collector/process/maps.h"

#define AS_ROOT "record as root, since the lookahead source never stops a thread"

/* Where x86-64 AddressSanitizer begins its shadow, and old and new LeakSanitizer their heaps. */
static const uint64_t sanitizer_addresses[] = {0x7fff7000, 0x600000000000, 0x500000000000};

/* Going by the layout finds a statically linked sanitizer too. */
static bool is_sanitized(Maps *maps)
{
    for (size_t i = 0; i < G_N_ELEMENTS(sanitizer_addresses); i++) {
        MapsEntry region;
        if (maps_find(maps, sanitizer_addresses[i], &region) && region.file.inode == 0 &&
            region.mapping.start == sanitizer_addresses[i])
            return true;
    }
    return false;
}

static TaskStatus status_of(pid_t pid)
{
    TaskStatus status = {0};
    task_read_status((TaskId){pid, pid}, &status);
    return status;
}

/*
 * Filters cannot be read, but they are only ever added to. So the same number means the same
 * filters in our own descendants, and wherever a container gave them to its first process.
 */
int permit_shared_filters(const Target *target)
{
    int ours = status_of(getpid()).seccomp_filters;
    return ours > 0 && (target->before_exec || status_of(1).seccomp_filters == ours) ? ours : 0;
}

static char yama_scope(void)
{
    g_autofree char *scope = NULL;
    return g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &scope, NULL, NULL) ? scope[0]
                                                                                         : '0';
}

bool permit_needs_ancestor(void)
{
    return yama_scope() == '1' && !(status_of(getpid()).capabilities & 1U << CAP_SYS_PTRACE);
}

Permit permit_check(TaskId task, const TaskStat *stat, const TaskStatus *status, int shared_filters)
{
    g_auto(Maps) maps = MAPS_INIT;
    if (!maps_open(&maps, task))
        return errno == EACCES || errno == EPERM ? PERMIT_PRIVILEGED : PERMIT_GONE;
    if (stat->stack_start == 0)
        return PERMIT_GONE;
    if (stat->stack_start <= UINT32_MAX)
        return PERMIT_NOT_64_BIT;
    if (status->tracer != 0)
        return PERMIT_TRACED;
    if (status->seccomp_filters != 0 && status->seccomp_filters != shared_filters)
        return PERMIT_SECCOMP;
    return is_sanitized(&maps) ? PERMIT_SANITIZED : PERMIT_GRANTED;
}

Permit permit_explain_refusal(TaskId task, int number)
{
    TaskStatus status;
    TaskStat stat;
    if (number == ESRCH || !task_read_status(task, &status) || !task_read_stat(task, &stat))
        return PERMIT_GONE;
    if (number == EPIPE)
        return PERMIT_NO_TRACER;
    Permit permit = permit_check(task, &stat, &status, status.seccomp_filters);
    if (permit == PERMIT_GONE || permit == PERMIT_PRIVILEGED || permit == PERMIT_TRACED)
        return permit;
    return yama_scope() != '0' ? PERMIT_YAMA : PERMIT_FORBIDDEN;
}

const char *permit_describe(Permit permit)
{
    static const char *const descriptions[] = {
        [PERMIT_GRANTED] = "can be traced",
        [PERMIT_GONE] = "has ended, or is not a user process",
        [PERMIT_NOT_64_BIT] = "runs 32-bit code; only x86-64 code can be sampled",
        [PERMIT_PRIVILEGED] = "is setuid, protects its memory or is another user's; "
                              "record as root to sample it",
        [PERMIT_SANITIZED] = "uses LeakSanitizer, which fails if it is traced; "
                             "build it without, or use the lookahead source",
        [PERMIT_TRACED] = "is already traced; end its debugger or tracer, "
                          "or use the lookahead source",
        [PERMIT_YAMA] = "is protected by the Yama module; have pathprof start it, "
                        "or set the sysctl kernel.yama.ptrace_scope to 0",
        [PERMIT_FORBIDDEN] = "cannot be traced under this security policy; "
                             "allow ptrace and process_vm_readv",
        [PERMIT_SECCOMP] = "has a seccomp filter of its own, which might kill it after a stop; "
                           "turn its sandbox off, or " AS_ROOT,
        [PERMIT_NO_TRACER] = "cannot be stopped, as our tracer has ended or cannot start; "
                             "check the limits on processes and timers, and record again",
        [PERMIT_UNPROVEN] = "works only briefly between calls that a stop might end early, such as "
                            "epoll_wait; " AS_ROOT,
        [PERMIT_FRAGILE] =
            "makes calls that a stop might cut short, such as a blocking write; " AS_ROOT,
        [PERMIT_BYSTANDER] = "cannot be stopped without the risk of ending another thread's "
                             "wait; " AS_ROOT,
    };
    return descriptions[permit];
}

static Permit prove_thread(TaskId task, const Target *target)
{
    TaskStat stat;
    TaskStatus status;
    if (!task_read_stat(task, &stat) || !task_read_status(task, &status))
        return PERMIT_GONE;
    Permit permit = permit_check(task, &stat, &status, permit_shared_filters(target));
    /* Until its exec, a command is a copy of the recorder, which may be sanitized itself. */
    if (permit != PERMIT_GRANTED && !(permit == PERMIT_SANITIZED && target->before_exec))
        return permit;
    if (ptrace(PTRACE_SEIZE, 0, NULL, NULL) != 0 && errno != ESRCH)
        return PERMIT_FORBIDDEN;
    /* Reading needs the same right as tracing. */
    char byte;
    return task_read_memory(task, stat.stack_start, &byte, 1) || errno == EFAULT
               ? PERMIT_GRANTED
               : permit_explain_refusal(task, errno);
}

bool permit_prove(const Target *target, GError **error)
{
    TaskId self = {getpid(), gettid()};
    if (target->pid == self.pid)
        return fail(error, "process %d is the recorder itself; name another process", self.pid);
    if (access(task_path(self, "children").text, R_OK) != 0 ||
        access(task_path(self, "schedstat").text, R_OK) != 0)
        return fail(error, "the stop source needs /proc, from a kernel built with "
                           "CONFIG_PROC_CHILDREN and CONFIG_SCHED_INFO");
    g_autoptr(GArray) threads = process_list_threads(target->pid);
    Permit permit = PERMIT_GONE;
    /* The first thread may have ended before the others. */
    for (guint i = 0; i < threads->len && permit == PERMIT_GONE; i++)
        permit = prove_thread((TaskId){target->pid, g_array_index(threads, pid_t, i)}, target);
    return permit == PERMIT_GRANTED ||
           fail(error, "process %d %s", target->pid, permit_describe(permit));
}
