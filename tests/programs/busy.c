/* Burns CPU time in ways that test the recorder: `busy MODE MILLISECONDS`. */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "enough.h"

static long milliseconds;
static volatile unsigned long sink;

static int has_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000 < milliseconds || wants_more_samples();
}

#define WORKER(name, step)                                                                         \
    __attribute__((noinline)) static void *name(void *unused)                                      \
    {                                                                                              \
        while (has_time())                                                                         \
            for (unsigned long i = 0; i < 1000000; i++)                                            \
                if (i % (step) == 0)                                                               \
                    sink += i;                                                                     \
        return unused;                                                                             \
    }
WORKER(first_work, 3)
WORKER(second_work, 5)

__attribute__((noinline)) static void between_spawns(void)
{
    for (unsigned long i = 0; i < 200000; i++)
        if (i % 7 == 0)
            sink += i;
}

static void *do_nothing(void *unused)
{
    return unused;
}

__attribute__((noinline)) static void *work_briefly(void *unused)
{
    for (unsigned long i = 0; i < 100000; i++)
        if (i % 11 == 0)
            sink += i;
    return unused;
}

static void stay_on_this_cpu(void)
{
    cpu_set_t here[8] = {0}; /* for the 8,192 CPUs that Linux allows */
    CPU_SET_S(sched_getcpu(), sizeof here, here);
    sched_setaffinity(0, sizeof here, here);
}

static sem_t turns[2];

__attribute__((noinline)) static void *take_turns(void *own)
{
    for (int goes_on = 1; goes_on; sem_post(own == turns ? turns + 1 : turns)) {
        sem_wait(own);
        for (unsigned long i = 0; i < 20000; i++)
            if (i % 7 == 0)
                sink += i;
        goes_on = has_time();
    }
    return NULL;
}

/* About a thirtieth of the work, in pieces far shorter than any period. */
__attribute__((noinline)) static void *work_lightly(void *unused)
{
    for (; has_time(); usleep(1000))
        for (unsigned long i = 0; i < 20000; i++)
            if (i % 7 == 0)
                sink += i;
    return unused;
}

static void switch_often(void)
{
    stay_on_this_cpu();
    sem_init(turns, 0, 1);
    sem_init(turns + 1, 0, 0);
    pthread_t heavy, light;
    pthread_create(&heavy, NULL, take_turns, turns + 1);
    pthread_create(&light, NULL, work_lightly, NULL);
    take_turns(turns);
    pthread_join(heavy, NULL);
    pthread_join(light, NULL);
}

/* It sleeps through the first half of its parent's work, and holds the pipe until it is done. */
static int leave_orphan(void)
{
    int ends[2];
    if (pipe(ends) != 0)
        abort();
    if (fork() == 0) {
        if (fork() == 0 && usleep(milliseconds * 500) == 0)
            second_work(NULL);
        _exit(0);
    }
    wait(NULL);
    close(ends[1]);
    return ends[0];
}

/* On one CPU, so that each new thread takes over from this one. */
static void spawn_threads(void)
{
    stay_on_this_cpu();
    for (pthread_t thread; has_time(); pthread_join(thread, NULL)) {
        between_spawns();
        pthread_create(&thread, NULL, do_nothing, NULL);
    }
}

__attribute__((noinline)) static void never_runs(void)
{
    sink++;
}

static void use_mirrored_memory(void)
{
    int fd = memfd_create("mirror", 0);
    if (ftruncate(fd, 4096) != 0)
        abort();
    volatile long *one = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    volatile long *other = mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 0);
    while (has_time())
        for (long i = 0; i < 1000000; i++) {
            *one = i;
            if (*other != i)
                never_runs();
        }
}

/* Sums in a vector register, while it holds every debug register. */
static void hold_breakpoints(void)
{
    struct perf_event_attr breakpoint = {.type = PERF_TYPE_BREAKPOINT,
                                         .size = sizeof breakpoint,
                                         .bp_type = HW_BREAKPOINT_X,
                                         .bp_addr = (unsigned long)never_runs,
                                         .bp_len = sizeof(long),
                                         .exclude_kernel = 1};
    for (int i = 0; i < 4; i++)
        syscall(SYS_perf_event_open, &breakpoint, 0, -1, -1, 0);
    while (has_time()) {
        double x = 0.1;
        for (int i = 0; i < 1000000; i++)
            if ((x = 3.9 * x * (1 - x)) > 0.5)
                sink++;
    }
}

static void run_generated_code(void)
{
    /* mov $50000000, %ecx; 1: dec %ecx; jnz 1b; ret */
    static const unsigned char loop[] = {0xb9, 0x80, 0xf0, 0xfa, 2, 0xff, 0xc9, 0x75, 0xfc, 0xc3};
    void *page = mmap(NULL, 4096, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, loop, sizeof loop);
    while (has_time())
        ((void (*)(void))page)();
}

/* As a debugger's breakpoint does. */
static void write_to_own_code(void)
{
    volatile char *code = (volatile char *)first_work;
    void *page = (void *)((unsigned long)code & -4096UL);
    mprotect(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
    *code = *code;
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    milliseconds = strtol(argv[2], NULL, 10);
    pthread_t thread;
    if (strcmp(argv[1], "thread") == 0)
        pthread_create(&thread, NULL, second_work, NULL);
    else if (strcmp(argv[1], "child") == 0 && fork() == 0)
        return second_work(NULL) != NULL;
    else if (strcmp(argv[1], "patched") == 0)
        write_to_own_code();
    puts("ready");
    fflush(stdout);
    if (strcmp(argv[1], "generated") == 0)
        run_generated_code();
    if (strcmp(argv[1], "spawning") == 0 || strcmp(argv[1], "mirrored") == 0) {
        milliseconds /= 2;
        (*argv[1] == 's' ? spawn_threads : use_mirrored_memory)();
        milliseconds *= 2;
    }
    for (; strcmp(argv[1], "brief") == 0 && has_time(); pthread_join(thread, NULL))
        pthread_create(&thread, NULL, work_briefly, NULL);
    if (strcmp(argv[1], "breakpoints") == 0)
        hold_breakpoints();
    if (strcmp(argv[1], "switching") == 0) {
        switch_often();
        printf("%ld ms\n", clock() / (CLOCKS_PER_SEC / 1000));
    }
    if (strcmp(argv[1], "orphan") == 0) {
        int orphan = leave_orphan();
        switch_often();
        return read(orphan, &orphan, 1) != 0;
    }
    first_work(NULL);
    puts("done");
    return 0;
}
