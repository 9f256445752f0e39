#include "collector/stop/sleep_history.h"

#include <unistd.h>

#include "base/clock.h"
#include "collector/stop/x86/abi.h"

enum {
    QUIET_NS = 2 * NS_PER_MS,
    ENOUGH_SAFE_SLEEPS = 3,
    LOOKS_IN_A_ROW = 32,
    FIRST_BACK_OFF_MS = 100,
    /* Without a limit, one unsafe call in an hour would in time end all sampling. */
    MAX_BACK_OFF_MS = 3200,
};

/* The kernel restarts these after a stop, and the program cannot tell. */
static const long safe_calls[] = {
    SYS_futex,     SYS_futex_waitv,     SYS_nanosleep,     SYS_clock_nanosleep, OLD_SYS_POLL,
    SYS_ppoll,     OLD_SYS_SELECT,      SYS_pselect6,      SYS_wait4,           SYS_waitid,
    OLD_SYS_PAUSE, SYS_flock,           SYS_rt_sigsuspend, SYS_restart_syscall, SYS_fcntl,
    SYS_msgrcv,    SYS_mq_timedreceive,
};

static const long unsafe_waits[] = {
    OLD_SYS_EPOLL_WAIT,  SYS_epoll_pwait, SYS_epoll_pwait2,
    SYS_rt_sigtimedwait, SYS_accept,      SYS_accept4,
};

/* A socket may have a time limit, and a terminal a least count, and we cannot see either. */
static bool is_safe_to_read(TaskId task, int fd)
{
    g_autofree char *name = g_file_read_link(task_fd_path(task, "fd", fd).text, NULL);
    return name && (g_str_has_prefix(name, "pipe:") || g_str_has_prefix(name, "anon_inode:"));
}

SleepKind sleep_classify(TaskId task, char state)
{
    /* Another tracer would be refused while we are attached. */
    if (state == 't')
        return SLEEP_UNSAFE;
    /* A stop cannot end an uninterruptible sleep, but that tells nothing of the thread's others. */
    SystemCall call;
    if (state != 'S' || !task_read_call(task, &call))
        return SLEEP_UNSEEN;
    if (call.number == SYS_read || call.number == SYS_readv)
        return is_safe_to_read(task, call.arguments[0]) ? SLEEP_SAFE : SLEEP_UNSAFE;
    if (system_call_is_in(&call, safe_calls, G_N_ELEMENTS(safe_calls)))
        return SLEEP_SAFE;
    return system_call_is_in(&call, unsafe_waits, G_N_ELEMENTS(unsafe_waits)) ? SLEEP_UNSAFE_WAIT
                                                                              : SLEEP_UNSAFE;
}

void sleep_history_note_sleep(SleepHistory *history, SleepKind sleep, int64_t cpu_ns)
{
    if (sleep == SLEEP_SAFE)
        history->safe_sleeps = MIN(history->safe_sleeps + 1, ENOUGH_SAFE_SLEEPS);
    else if (sleep != SLEEP_UNSEEN)
        history->safe_sleeps = 0;
    if (sleep != SLEEP_UNSAFE)
        return;
    if (cpu_ns >= history->back_off_until)
        history->back_off_ns = CLAMP(2 * history->back_off_ns, FIRST_BACK_OFF_MS * NS_PER_MS,
                                     MAX_BACK_OFF_MS * NS_PER_MS);
    history->back_off_until = cpu_ns + history->back_off_ns;
}

void sleep_history_watch_for_sleep(SleepHistory *history, TaskId task, int64_t cpu_ns)
{
    SleepKind sleep = SLEEP_UNSEEN;
    for (int i = 0; i < LOOKS_IN_A_ROW && sleep == SLEEP_UNSEEN; i++)
        sleep = sleep_classify(task, 'S');
    sleep_history_note_sleep(history, sleep, cpu_ns);
}

void sleep_history_note_stop(SleepHistory *history)
{
    history->sleeps++;
}

StopSafety sleep_history_judge(SleepHistory *history, const TaskStatus *status, int64_t cpu_ns)
{
    if (status->sleeps > history->sleeps)
        history->quiet_since = cpu_ns;
    history->sleeps = status->sleeps;
    if (cpu_ns < history->back_off_until)
        return SAFETY_BACKING_OFF;
    return cpu_ns - history->quiet_since >= QUIET_NS || history->safe_sleeps == ENOUGH_SAFE_SLEEPS
               ? SAFETY_PROVEN
               : SAFETY_UNPROVEN;
}
