/* Preloaded. Once the file $LATER_CLOCK exists, the monotonic clock is eleven minutes ahead. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) /* NOLINT(readability-inconsistent-*) */
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_MONOTONIC && access(getenv("LATER_CLOCK") ?: "", F_OK) == 0)
        time->tv_sec += 660;
    return result;
}
