/*
 * Two busy threads hand the CPU to each other, and now and then to one of four others. All run the
 * same loop, so that a profile's weights can be held against the turns that it prints.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#include "enough.h"

enum {
    TURNS = 100000,
    HELPERS = 4,
    ROUNDS_PER_HELP = 4,
};

static sem_t partners[2], helpers[HELPERS];
static _Atomic long rounds, helps;

#define LOOP(name)                                                                                 \
    __attribute__((noinline, aligned(64))) static void name(void)                                  \
    {                                                                                              \
        for (volatile long i = 0; i < TURNS; i++)                                                  \
            continue;                                                                              \
    }
LOOP(busy_loop)
LOOP(helper_loop)

static void *take_turns(void *own)
{
    while (sem_wait(own) == 0) {
        busy_loop();
        if (++rounds % ROUNDS_PER_HELP == 0)
            sem_post(&helpers[rounds / ROUNDS_PER_HELP % HELPERS]);
        sem_post(own == partners ? partners + 1 : partners);
    }
    return NULL;
}

static void *help(void *own)
{
    for (; sem_wait(own) == 0; helps++)
        helper_loop();
    return NULL;
}

static void start(void *(*work)(void *), sem_t *own)
{
    sem_init(own, 0, 0);
    pthread_create(&(pthread_t){0}, NULL, work, own);
}

int main(void)
{
    cpu_set_t here[8] = {0}; /* for the 8,192 CPUs that Linux allows */
    CPU_SET_S(sched_getcpu(), sizeof here, here);
    sched_setaffinity(0, sizeof here, here);
    for (int i = 0; i < HELPERS; i++)
        start(help, &helpers[i]);
    start(take_turns, &partners[0]);
    start(take_turns, &partners[1]);
    sem_post(partners);
    do
        sleep(1);
    while (wants_more_samples());
    printf("%f\n", (double)helps / (double)(helps + rounds));
}
