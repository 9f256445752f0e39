/*
 * truth_floats ROUNDS: branches on a chaotic sequence that lives only in a vector register, so that
 * a stale register, or one wrong last bit, soon leads to a path that never runs.
 * Without ROUNDS, a frequent signal runs the same code as the program, on another number.
 */
#include <fenv.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

#include "enough.h"

static volatile unsigned marks[4];

static __attribute__((noinline)) double wander(double x)
{
    for (int i = 0; i < 20000; i++) {
        x = 3.99 * x * (1 - x);
        if (x > 0.6)
            marks[0]++;
    }
    return x;
}

/* No general register changes in this one. */
static __attribute__((noinline)) float settle(float x)
{
    while (x > 0.001F) {
        x = 3.9999F * x * (1 - x);
        if (x < 0.3F)
            marks[1] = 1;
    }
    return x;
}

static __attribute__((noinline)) void look_at_the_mode(int mode)
{
    fesetround(mode);
    for (int i = 0; i < 400; i++) {
        if (fegetround() == FE_UPWARD)
            marks[2]++;
        else if (__builtin_ia32_stmxcsr() & 0x6000)
            marks[3] = 0;
    }
    fesetround(FE_TONEAREST);
}

static __attribute__((noinline)) void never_runs(void)
{
    marks[0] = 0;
}

static __attribute__((noinline)) void keep(double number, const volatile double *twin, int turns)
{
    while (turns-- > 0)
        if (number != *twin)
            never_runs();
}

static void interrupt(int number)
{
    volatile double twin = number;
    keep(twin, &twin, 50);
}

static void run_with_signals(void)
{
    signal(SIGALRM, interrupt);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 250}, {0, 250}}, NULL);
    volatile double twin = 0.5;
    do
        keep(twin, &twin, 600000000);
    while (wants_more_samples());
}

int main(int argc, char **argv)
{
    if (argc == 1)
        run_with_signals();
    volatile double start = 0.1, sum = 0;
    for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0; rounds > 0; rounds--) {
        sum += wander(start) + settle((float)start);
        look_at_the_mode(FE_UPWARD);
        look_at_the_mode(FE_TONEAREST);
    }
    printf("%a\n", sum);
}
