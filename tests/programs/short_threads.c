/*
 * `short_threads SECONDS` starts and joins threads, and prints the CPU time that each took in ns.
 * With a second argument, it first leaves an orphan that lives as long as it does.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *do_nothing(void *nothing)
{
    return nothing;
}

static void leave_orphan(void)
{
    int ends[2];
    if (pipe(ends) != 0)
        abort();
    if (fork() == 0) {
        close(ends[1]);
        pid_t orphan = fork();
        if (orphan == 0)
            _exit(read(ends[0], ends, 1) != 0);
        dprintf(STDOUT_FILENO, "%d\n", orphan);
        _exit(0);
    }
    wait(NULL);
    usleep(100000);
}

int main(int argc, char **argv)
{
    if (argc > 2)
        leave_orphan();
    double start = seconds_on(CLOCK_PROCESS_CPUTIME_ID), spent = 0;
    long count = 0;
    for (pthread_t thread; spent < strtod(argv[1], NULL); count++) {
        pthread_create(&thread, NULL, do_nothing, NULL);
        pthread_join(thread, NULL);
        spent = seconds_on(CLOCK_PROCESS_CPUTIME_ID) - start;
    }
    printf("%.0f\n", spent * 1e9 / (double)count);
    return 0;
}
