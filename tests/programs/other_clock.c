/* Preloaded. The file $OTHER_CLOCK holds the seconds to add to the wall clock and to the uptime. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) /* NOLINT(readability-inconsistent-*) */
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    const char *path = getenv("OTHER_CLOCK");
    FILE *file =
        path && (clock == CLOCK_REALTIME || clock == CLOCK_BOOTTIME) ? fopen(path, "re") : NULL;
    if (!file)
        return result;
    char line[64] = "", *rest = NULL;
    long wall = strtol(fgets(line, sizeof line, file) ?: "", &rest, 10);
    time->tv_sec += clock == CLOCK_REALTIME ? wall : strtol(rest, NULL, 10);
    (void)fclose(file);
    return result;
}
