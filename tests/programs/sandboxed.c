/*
 * sandboxed LEAD MILLISECONDS
 * Works for LEAD milliseconds, and then confines itself to the calls that it makes. It goes on to
 * work and sleep by turns. Any other call kills it, such as the restart_syscall of a stopped sleep.
 */
#include <seccomp.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void work(double milliseconds)
{
    for (double end = now_ms() + milliseconds; now_ms() < end;)
        for (volatile int i = 0; i < 2000; i++)
            continue;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clock_gettime), 0);
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clock_nanosleep), 0);
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(exit_group), 0);
    work(strtod(argv[1], NULL));
    if (seccomp_load(filter) != 0)
        return 2;
    for (double end = now_ms() + strtod(argv[2], NULL); now_ms() < end; usleep(20))
        work(0.02);
    _exit(0);
}
