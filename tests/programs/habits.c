/* habits NAME [ARGUMENT]   Busy programs that do the things which a tracer is apt to upset. */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "enough.h"

enum {
    SIGNALS = 3000,
    SLEEPERS = 300,
};

static char **arguments;
static atomic_int signals_taken, value_sum, waiting, waits_ended;

static double milliseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* Each use is a function of its own, by which a profile shows who was sampled. */
#define WORKER(name)                                                                               \
    __attribute__((noinline)) static void name(double cpu_ms)                                      \
    {                                                                                              \
        double end = milliseconds(CLOCK_THREAD_CPUTIME_ID) + cpu_ms;                               \
        do {                                                                                       \
            for (volatile int i = 0; i < 30000; i++)                                               \
                continue;                                                                          \
        } while (milliseconds(CLOCK_THREAD_CPUTIME_ID) < end);                                     \
    }

WORKER(work)
WORKER(work_aside)

static void at_least(void (*worker)(double), double cpu_ms)
{
    for (worker(cpu_ms); wants_more_samples();)
        worker(10);
}

static void start_thread(void *(*body)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, NULL) != 0)
        exit(3);
}

static int echo_and_exit(void)
{
    at_least(work, 200);
    for (int byte; (byte = getchar()) != EOF;)
        putchar(byte);
    fprintf(stderr, "%.0f ms, to standard error\n", milliseconds(CLOCK_PROCESS_CPUTIME_ID));
    return 42;
}

static int die(void)
{
    at_least(work, 200);
    return raise(strtol(arguments[2], NULL, 10));
}

static void take_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    signals_taken++;
    value_sum += info->si_value.sival_int;
}

static int count_signals(void)
{
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = take_signal, .sa_flags = SA_SIGINFO},
              NULL);
    pid_t receiver = getpid();
    if (fork() == 0) {
        for (int i = 1; i <= SIGNALS; i++)
            do
                usleep(50);
            while (sigqueue(receiver, SIGRTMIN, (union sigval){.sival_int = i}) != 0);
        _exit(0);
    }
    while (waitpid(-1, NULL, WNOHANG) == 0)
        work(0);
    printf("%d %d\n", signals_taken, value_sum);
    return 0;
}

static void say(int number)
{
    const char *text = number == SIGCONT ? "continued\n" : "suspending\n";
    if (write(STDOUT_FILENO, text, strlen(text)) > 0 && number == SIGTSTP)
        raise(SIGSTOP);
}

/* Like an editor, it tidies up before it suspends itself. */
static int run_for_ever(void)
{
    signal(SIGCONT, say);
    signal(SIGTSTP, say);
    work(200);
    printf("ready %d.\n", getpid());
    fflush(stdout);
    work(100000);
    return 1;
}

/* Fails if a wait ends early, or is put off again and again. */
static int time_out(void)
{
    int epoll = epoll_create1(0), late = 0;
    for (int i = 0; i < 60; i++) {
        work(2);
        double start = milliseconds(CLOCK_MONOTONIC);
        if (epoll_wait(epoll, &(struct epoll_event){0}, 1, 5) != 0)
            return 1;
        double waited = milliseconds(CLOCK_MONOTONIC) - start;
        if (waited < 5)
            return 1;
        late += waited > 1000;
    }
    return late;
}

static void *sleep_for_ever(void *unused)
{
    pause();
    return unused;
}

static void *work_in_bursts(void *unused)
{
    for (int i = 0; i < 100; i++) {
        work_aside(3);
        usleep(3000);
    }
    return unused;
}

static int work_in_a_crowd(void)
{
    for (int i = 0; i < SLEEPERS; i++)
        start_thread(sleep_for_ever);
    pthread_t thread;
    pthread_create(&thread, NULL, work_in_bursts, NULL);
    work(900);
    return pthread_join(thread, NULL);
}

static void *work_now_and_then(void *seed)
{
    for (unsigned state = (uintptr_t)seed;;) {
        usleep(rand_r(&state) % 2000000);
        for (volatile int i = 0; i < 1200000; i++)
            continue;
    }
    return seed;
}

static int idle_in_a_pool(void)
{
    for (uintptr_t i = 0; i < SLEEPERS; i++)
        pthread_create(&(pthread_t){0}, NULL, work_now_and_then, (void *)(i * 2654435761U));
    for (sleep(3); wants_more_samples();)
        usleep(100000);
    return 0;
}

static int work_between_naps(void)
{
    for (; wants_more_samples(); usleep(500))
        work(0.5);
    return 0;
}

static void *blink(void *unused)
{
    while (wants_more_samples())
        usleep(60000);
    return unused;
}

static int blink_in_a_crowd(void)
{
    for (int i = 0; i < SLEEPERS; i++)
        start_thread(blink);
    return blink(NULL) != NULL;
}

static void *wait_for_events(void *unused)
{
    int epoll = epoll_create1(0);
    sigset_t all;
    sigfillset(&all);
    if (strcmp(arguments[2], "blocked") == 0)
        pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (waiting = 1;;)
        waits_ended += epoll_wait(epoll, &(struct epoll_event){0}, 1, 60000) != 0;
    return unused;
}

static void *start_children(void *unused)
{
    for (int i = 0; i < 300 || wants_more_samples(); i++) {
        /* fork() of glibc 2.41 blocks signals, which by itself lets SIGCHLD end another's wait. */
        if (syscall(SYS_fork) == 0) {
            usleep(300);
            _exit(0);
        }
        work(1);
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    }
    return unused;
}

static void *work_for_a_while(void *unused)
{
    at_least(work_aside, 200);
    return unused;
}

static void work_while_resized(void)
{
    pid_t parent = getpid();
    if (fork() == 0) {
        while (getppid() == parent && kill(parent, SIGWINCH) == 0)
            usleep(500);
        _exit(0);
    }
    at_least(work, 500);
}

/* strays first|second|resize|blocked   Signals that it ignores arrive while a thread waits. */
static int ignore_signals(void)
{
    start_thread(wait_for_events);
    while (!waiting)
        usleep(1000);
    usleep(50000);
    pthread_t worker, parent;
    pthread_create(&worker, NULL, work_for_a_while, NULL);
    if (strcmp(arguments[2], "first") == 0)
        start_children(NULL);
    else if (strcmp(arguments[2], "second") != 0)
        work_while_resized();
    else if (pthread_create(&parent, NULL, start_children, NULL) == 0)
        pthread_join(parent, NULL);
    pthread_join(worker, NULL);
    printf("%d waits ended\n", waits_ended);
    return 0;
}

static void *count_ended_pauses(void *unused)
{
    for (waiting = 1;; waits_ended++)
        pause();
    return unused;
}

static void do_nothing(int number)
{
    (void)number;
}

/* alarms open|blocked|unused   Linux gives each alarm to the first thread, which is running. */
static int take_alarms(void)
{
    bool is_used = strcmp(arguments[2], "unused") != 0;
    signal(is_used ? SIGALRM : SIGINT, do_nothing);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, strcmp(arguments[2], "blocked") == 0 ? &all : NULL, &before);
    start_thread(count_ended_pauses);
    pthread_t worker;
    pthread_create(&worker, NULL, work_for_a_while, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    while (!waiting)
        usleep(1000);
    usleep(50000);
    /* One at a time, since a thread with a signal pending may be passed over anyway. */
    for (int i = 0; i < 300 || wants_more_samples(); i++) {
        if (is_used)
            setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 500}}, NULL);
        work(1);
    }
    pthread_join(worker, NULL);
    printf("%d waits ended\n", waits_ended);
    return 0;
}

static int leave_an_orphan(void)
{
    int ends[2];
    if (pipe(ends) != 0)
        return 1;
    if (fork() == 0) {
        pid_t parent = getpid();
        if (fork() != 0) {
            work(200);
            _exit(0);
        }
        while (getppid() == parent)
            usleep(1000);
        at_least(work_aside, 200);
        _exit(0);
    }
    close(ends[1]);
    return read(ends[0], &(char){0}, 1);
}

static void *work_then_exec(void *unused)
{
    char left[16];
    snprintf(left, sizeof left, "%ld", strtol(arguments[2], NULL, 10) - 1);
    work(8);
    execl(arguments[0], arguments[0], arguments[1], left, NULL);
    return unused;
}

static int exec_from_a_thread(void)
{
    if (strcmp(arguments[2], "0") == 0)
        return 42;
    start_thread(work_then_exec);
    work_aside(100000);
    return 1;
}

static void *keep_vforking(void *unused)
{
    for (;;) {
        work(0);
        /* NOLINTBEGIN(clang-analyzer-*): a child that dawdles is the point. */
        if (vfork() == 0) {
            poll(NULL, 0, 2);
            _exit(0);
        }
        /* NOLINTEND(clang-analyzer-*) */
        wait(NULL);
    }
    return unused;
}

static int work_beside_vfork(void)
{
    start_thread(keep_vforking);
    at_least(work_aside, 400);
    return 0;
}

/* The libraries take turns at one address, and each is run only in its own way. */
static int swap_libraries(void)
{
    for (int i = 0; i < 400 || wants_more_samples(); i++) {
        void *library = dlopen(arguments[2 + i % 2], RTLD_NOW);
        void (*spin)(int) = library ? dlsym(library, "spin") : NULL;
        if (!spin)
            return 1;
        spin(i % 2);
        dlclose(library);
    }
    return 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } habits[] = {
        {"echo", echo_and_exit},      {"die", die},
        {"signals", count_signals},   {"for_ever", run_for_ever},
        {"time_out", time_out},       {"crowd", work_in_a_crowd},
        {"orphan", leave_an_orphan},  {"exec", exec_from_a_thread},
        {"vfork", work_beside_vfork}, {"swap", swap_libraries},
        {"pool", idle_in_a_pool},     {"strays", ignore_signals},
        {"naps", work_between_naps},  {"blinks", blink_in_a_crowd},
        {"alarms", take_alarms},
    };
    arguments = argv;
    for (size_t i = 0; argc >= 2 && i < sizeof habits / sizeof *habits; i++)
        if (strcmp(argv[1], habits[i].name) == 0)
            return habits[i].run();
    return 2;
}
