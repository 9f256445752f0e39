/*
 * twins LOAD: two equal processes take short turns at a load, on one CPU and in random order, and
 * each times its own. Between rounds this process reads the clock in a loop, and adds up the gaps
 * that timers make. A virtual machine's host makes more gaps than they do, and at a changing rate.
 *
 * It prints the twins' ids. Then it reads a number of seconds from each line of its input, runs
 * rounds for that long, and prints: `excess`, the share by which the first twin took longer than
 * the second; its standard `error`; and `gaps`, the share of its own time that timers took.
 */
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/programs/truth_work.h"

enum {
    TURN_NS = 500000,
    WATCH_NS = 200000,
    LONGEST_INTERRUPTION_NS = 400000, /* past this, another task or the host had the CPU */
    REQUEST_NS = 30000,
    WORKERS = 4,
    CONNECTIONS_OF_A_WORKER = 100,
};

static double steps_per_ns;

static void require(bool has_worked, const char *what)
{
    if (has_worked)
        return;
    perror(what);
    _exit(EXIT_FAILURE);
}

static void work(double ns)
{
    static volatile uint32_t seed = 1, sink;
    uint32_t sum = seed;
    for (uint32_t i = 0, steps = (uint32_t)(ns * steps_per_ns); i < steps; i++)
        sum = work_switch(i * 7919, sum);
    sink += sum;
}

static void calibrate(void)
{
    int64_t least = INT64_MAX;
    steps_per_ns = 1;
    for (int i = 0; i < 100; i++) {
        int64_t start = clock_now();
        work(10000);
        int64_t took = clock_now() - start;
        least = took < least ? took : least;
    }
    steps_per_ns = 10000.0 / (double)least;
}

/* The child ends with its parent. */
static pid_t fork_child(void)
{
    pid_t child = fork();
    require(child >= 0, "fork");
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

static void send_number(int fd, int64_t number)
{
    require(write(fd, &number, sizeof number) == sizeof number, "write");
}

/* 0 at the end. */
static int64_t receive_number(int fd)
{
    int64_t number = 0;
    return read(fd, &number, sizeof number) == sizeof number ? number : 0;
}

static void busy(int64_t count)
{
    while (count--)
        work(10000);
}

static void serve(int listener)
{
    for (int i = 0; i < CONNECTIONS_OF_A_WORKER; i++) {
        int connection = accept(listener, NULL, NULL);
        while (receive_number(connection)) {
            work(REQUEST_NS);
            send_number(connection, 1);
        }
        close(connection);
    }
    _exit(EXIT_SUCCESS);
}

static void keep_workers(int listener)
{
    for (int started = 0;; started++) {
        if (started >= WORKERS)
            wait(NULL);
        if (fork_child() == 0)
            serve(listener);
    }
}

/* The twin is the client, and the server's parent. The kernel chooses an unused address. */
static void prefork(int64_t count)
{
    static struct sockaddr_un address = {AF_UNIX};
    static socklen_t size;
    if (!size) {
        int listener = socket(AF_UNIX, SOCK_STREAM, 0);
        size = sizeof address;
        require(bind(listener, &address, sizeof address.sun_family) == 0 &&
                    listen(listener, WORKERS) == 0 && getsockname(listener, &address, &size) == 0,
                "listen");
        if (fork_child() == 0)
            keep_workers(listener);
    }
    int connection = socket(AF_UNIX, SOCK_STREAM, 0);
    require(connect(connection, &address, size) == 0, "connect");
    while (count--) {
        send_number(connection, 1);
        require(receive_number(connection), "read");
    }
    close(connection);
}

static sem_t ping, pong;

static void *answer(void *unused)
{
    for (; sem_wait(&ping) == 0; sem_post(&pong))
        work(1000);
    return unused;
}

/* An operation is two switches. */
static void switches(int64_t count)
{
    static pthread_t partner;
    if (!partner)
        require(!sem_init(&ping, 0, 0) && !sem_init(&pong, 0, 0) &&
                    !pthread_create(&partner, NULL, answer, NULL),
                "pthread_create");
    while (count--) {
        work(1000);
        sem_post(&ping);
        sem_wait(&pong);
    }
}

static void forks(int64_t count)
{
    for (; count--; wait(NULL))
        if (fork_child() == 0) {
            work(REQUEST_NS);
            _exit(EXIT_SUCCESS);
        }
}

static void *work_briefly(void *unused)
{
    work(10000);
    return unused;
}

static void threads(int64_t count)
{
    for (pthread_t thread; count--; pthread_join(thread, NULL))
        require(!pthread_create(&thread, NULL, work_briefly, NULL), "pthread_create");
}

static const struct {
    const char *name;
    void (*run)(int64_t count);
} loads[] = {{"busy", busy},
             {"prefork", prefork},
             {"switches", switches},
             {"forks", forks},
             {"threads", threads}};

static pid_t start_twin(void (*load)(int64_t), int *fd)
{
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "socketpair");
    pid_t twin = fork_child();
    *fd = ends[twin == 0];
    close(ends[twin != 0]);
    if (twin)
        return twin;
    for (int64_t count; (count = receive_number(*fd));) {
        int64_t start = clock_now();
        load(count);
        send_number(*fd, clock_now() - start);
    }
    _exit(EXIT_SUCCESS);
}

static double take_turn(int twin, int64_t count)
{
    send_number(twin, count);
    int64_t took = receive_number(twin);
    require(took > 0, "a twin has ended");
    sched_yield(); /* to what is left of the turn, such as a worker that ends */
    return (double)took;
}

static int64_t operations_in_a_turn(int twin)
{
    double least = INFINITY;
    for (int i = 0; i < 20; i++)
        least = fmin(least, take_turn(twin, 8) / 8);
    return (int64_t)ceil(TURN_NS / least);
}

/* Of this CPU, by the kernel's count. */
static unsigned long timer_interrupts(void)
{
    static char text[1 << 24];
    static int fd;
    fd = fd ?: open("/proc/interrupts", O_RDONLY);
    ssize_t size = 0;
    for (ssize_t more; (more = pread(fd, text + size, sizeof text - 1 - size, size)) > 0;)
        size += more;
    text[size] = '\0';
    char *heading = text, *counts = strstr(text, "LOC:");
    require(counts, "/proc/interrupts");
    counts += strlen("LOC:");
    for (long here = sched_getcpu(); (heading = strstr(heading, "CPU"));) {
        unsigned long count = strtoul(counts, &counts, 10);
        if (strtol(heading + strlen("CPU"), &heading, 10) == here)
            return count;
    }
    return 0;
}

/* It grows at each tick of the scheduler, and whenever another task takes our CPU. */
static int64_t disturbances(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw + clock_read(CLOCK_MONOTONIC_COARSE);
}

/* The profiler's ticks are further apart than a watch is long, so it meets at most one. */
static void watch_clock(double *watched, double *lost)
{
    int64_t disturbed = disturbances();
    unsigned long interrupts = timer_interrupts();
    int64_t start = clock_now(), now = start, longest = 0;
    for (int64_t gap; now < start + WATCH_NS; now += gap) {
        gap = clock_now() - now;
        longest = gap > longest ? gap : longest;
    }
    bool was_interrupted = timer_interrupts() != interrupts;
    if (disturbances() != disturbed || longest > LONGEST_INTERRUPTION_NS)
        return;
    *watched += (double)(now - start);
    *lost += was_interrupted ? (double)longest : 0;
}

static void run_rounds(const int *twins, int64_t count, double seconds)
{
    double rounds = 0, kept = 0, time = 0, excess = 0, squares = 0, watched = 0, lost = 0;
    for (int64_t end = clock_now() + (int64_t)(seconds * NS_PER_SECOND); clock_now() < end;) {
        double took[2];
        long first = random() % 2;
        took[first] = take_turn(twins[first], count);
        took[!first] = take_turn(twins[!first], count);
        watch_clock(&watched, &lost);
        rounds++;
        double difference = took[0] - took[1];
        if (fabs(difference) > LONGEST_INTERRUPTION_NS)
            continue;
        kept++;
        time += (took[0] + took[1]) / 2;
        excess += difference;
        squares += difference * difference;
    }
    printf("{\"excess\": %f, \"error\": %f, \"gaps\": %f, \"operations\": %f, \"left_out\": %f}\n",
           excess / time, sqrt(squares - excess * excess / kept) / time, lost / watched,
           kept * (double)count * NS_PER_SECOND / time, 1 - kept / rounds);
}

int main(int argc, char **argv)
{
    void (*load)(int64_t) = NULL;
    for (size_t i = 0; argc == 2 && i < sizeof loads / sizeof *loads; i++)
        if (strcmp(argv[1], loads[i].name) == 0)
            load = loads[i].run;
    if (!load)
        return EXIT_FAILURE;
    cpu_set_t here[8] = {0}; /* for the 8,192 CPUs that Linux allows */
    CPU_SET_S(sched_getcpu(), sizeof here, here);
    sched_setaffinity(0, sizeof here, here);
    calibrate();
    int twins[2];
    pid_t first = start_twin(load, &twins[0]), second = start_twin(load, &twins[1]);
    setlinebuf(stdout);
    printf("[%d, %d]\n", first, second);
    int64_t count = 0;
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        count = count ?: operations_in_a_turn(twins[0]);
        run_rounds(twins, count, strtod(line, NULL));
    }
}
