/*
 * lost_time SECONDS [SWITCHES]: repeats a short piece of work, and prints the share of its time
 * that went to interruptions. A piece that takes clearly longer than both its neighbours was
 * interrupted, so a machine whose speed drifts does not disturb the figure. Time spent waiting for
 * a CPU is left out. With SWITCHES, two threads on one CPU hand the work to each other that many
 * times a second, as those of a busy server do, and the switches count as lost. With -DFLOATS, the
 * work branches on a number that stays in a vector register.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "tests/programs/truth_work.h"

enum {
    LONGEST_INTERRUPTION_NS = 400000, /* past this, another task had the CPU */
};

static int64_t now, end, turn_ns, before, middle, lost, waited;
static sem_t turns[2];

static double ns_waited_for_a_cpu(void)
{
    char line[100] = "";
    FILE *file = fopen("/proc/self/schedstat", "r");
    if (!file || !fgets(line, sizeof line, file)) {
        perror("/proc/self/schedstat");
        exit(EXIT_FAILURE);
    }
    fclose(file);
    char *after_time_running = NULL;
    strtod(line, &after_time_running);
    return strtod(after_time_running, NULL);
}

#ifdef FLOATS
static void piece_of_work(void)
{
    static volatile double seed = 0.1, sink;
    double x = seed;
    for (int i = 0; i < 1000; i++)
        if ((x = 3.2 * x * (1 - x)) > 0.6)
            sink = x;
    (void)sink;
}
#else
static void piece_of_work(void)
{
    static volatile uint32_t seed = 1, sink;
    uint32_t sum = seed;
    for (uint32_t i = 0; i < 400; i++)
        sum = work_switch(i * 7919, sum);
    sink += sum;
}
#endif

static void work_until(int64_t time)
{
    do {
        piece_of_work();
        int64_t after = clock_now() - now;
        now += after;
        int64_t usual = before < after ? before : after;
        if (turn_ns && middle > LONGEST_INTERRUPTION_NS)
            waited += middle;
        else if (usual > 0 && middle > usual + usual / 4)
            lost += middle - usual;
        before = middle;
        middle = after;
    } while (now < time);
}

static void *take_turns(void *own)
{
    sem_t *other = own == turns ? turns + 1 : turns;
    for (int goes_on = 1; goes_on; sem_post(other)) {
        sem_wait(own);
        work_until(now + turn_ns);
        goes_on = now < end;
    }
    return NULL;
}

/* The scheduler's count is no use here: a thread waits at each turn for the other to sleep. */
static double share_lost_in_turns(void)
{
    cpu_set_t here[8] = {0}; /* for the 8,192 CPUs that Linux allows */
    CPU_SET_S(sched_getcpu(), sizeof here, here);
    sched_setaffinity(0, sizeof here, here);
    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    int64_t start = now;
    pthread_t partner;
    if (pthread_create(&partner, NULL, take_turns, &turns[1]) != 0)
        exit(EXIT_FAILURE);
    take_turns(&turns[0]);
    pthread_join(partner, NULL);
    return (double)lost / (double)(now - start - waited);
}

static double share_lost_alone(void)
{
    double queued = -ns_waited_for_a_cpu();
    int64_t start = now = clock_now();
    work_until(end);
    queued += ns_waited_for_a_cpu();
    return ((double)lost - queued) / ((double)(now - start) - queued);
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3)
        return EXIT_FAILURE;
    now = clock_now();
    end = now + (int64_t)(strtod(argv[1], NULL) * NS_PER_SECOND);
    turn_ns = argc == 3 ? (int64_t)(NS_PER_SECOND / strtod(argv[2], NULL)) : 0;
    printf("{\"lost_share\": %f}\n", turn_ns ? share_lost_in_turns() : share_lost_alone());
}
