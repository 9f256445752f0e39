#include "collector/stop/sleep_history.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    QUIET_NS = 2 * NS_PER_MS,
    ENOUGH_SAFE_SLEEPS = 3,
    LOOKS_IN_A_ROW = 32,
    FIRST_KEEP_AWAY_MS = 100,
    /* Or one fragile call in an hour would end all sampling. */
    MAX_KEEP_AWAY_MS = 3200,
};

/* The kernel restarts these, and they have done nothing by then. */
static const long safe_calls[] = {
    SYS_futex,  SYS_futex_waitv,     SYS_nanosleep,     SYS_clock_nanosleep, SYS_poll,
    SYS_ppoll,  SYS_select,          SYS_pselect6,      SYS_wait4,           SYS_waitid,
    SYS_pause,  SYS_flock,           SYS_rt_sigsuspend, SYS_restart_syscall, SYS_fcntl,
    SYS_msgrcv, SYS_mq_timedreceive,
};

static const long fragile_waits[] = {
    SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_accept, SYS_accept4,
};

/* A socket may have a time limit, and a terminal a least count, and we cannot see either. */
static bool is_safe_to_read(TaskId task, int fd)
{
    g_autofree char *name = g_file_read_link(task_fd_path(task, "fd", fd).text, NULL);
    return name && (g_str_has_prefix(name, "pipe:") || g_str_has_prefix(name, "anon_inode:"));
}

Sleep caution_classify_sleep(TaskId task, char state)
{
    /* Another tracer would be refused while we are attached. */
    if (state == 't')
        return SLEEP_FRAGILE;
    /* No signal ends any other kind of sleep, but that proves nothing of the thread's habits. */
    SystemCall call;
    if (state != 'S' || !task_read_call(task, &call))
        return SLEEP_UNSEEN;
    if (call.number == SYS_read || call.number == SYS_readv)
        return is_safe_to_read(task, call.arguments[0]) ? SLEEP_SAFE : SLEEP_FRAGILE;
    if (CALL_IS_IN(&call, safe_calls))
        return SLEEP_SAFE;
    return CALL_IS_IN(&call, fragile_waits) ? SLEEP_FRAGILE_WAIT : SLEEP_FRAGILE;
}

void caution_note_sleep(Caution *caution, Sleep sleep, int64_t cpu_ns)
{
    if (sleep == SLEEP_SAFE)
        caution->safe_sleeps = MIN(caution->safe_sleeps + 1, ENOUGH_SAFE_SLEEPS);
    else if (sleep != SLEEP_UNSEEN)
        caution->safe_sleeps = 0;
    if (sleep != SLEEP_FRAGILE)
        return;
    if (cpu_ns >= caution->keep_away_until)
        caution->keep_away_ns = CLAMP(2 * caution->keep_away_ns, FIRST_KEEP_AWAY_MS * NS_PER_MS,
                                      MAX_KEEP_AWAY_MS * NS_PER_MS);
    caution->keep_away_until = cpu_ns + caution->keep_away_ns;
}

void caution_watch_for_sleep(Caution *caution, TaskId task, int64_t cpu_ns)
{
    Sleep sleep = SLEEP_UNSEEN;
    for (int i = 0; i < LOOKS_IN_A_ROW && sleep == SLEEP_UNSEEN; i++)
        sleep = caution_classify_sleep(task, 'S');
    caution_note_sleep(caution, sleep, cpu_ns);
}

void caution_note_stop(Caution *caution)
{
    caution->sleeps++;
}

Verdict caution_judge(Caution *caution, const TaskStatus *status, int64_t cpu_ns)
{
    if (status->sleeps > caution->sleeps)
        caution->quiet_since = cpu_ns;
    caution->sleeps = status->sleeps;
    if (cpu_ns < caution->keep_away_until)
        return CAUTION_FRAGILE;
    return cpu_ns - caution->quiet_since >= QUIET_NS || caution->safe_sleeps == ENOUGH_SAFE_SLEEPS
               ? CAUTION_SAFE
               : CAUTION_UNPROVEN;
}
