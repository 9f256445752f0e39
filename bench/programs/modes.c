/*
 * A chain of tests of a mode word that has three common values, and now and then any other. Most
 * tests guard work that is simply skipped. Usage: modes SEED ROUNDS.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef MODES
#define MODES 0x00b6d5, 0x00f3b7, 0x0092c1
#endif

enum {
    RECORDS = 4096,
    RUN_LENGTH = 64, /* of records of one mode, on average */
    ODD_ONE_IN = 100,
};

#define STEP(k)                                                                                    \
    if (mode >> (k)&1)                                                                             \
        totals[(k) % 8] += weight + (k);
#define FOUR_STEPS(k) STEP(k) STEP((k) + 1) STEP((k) + 2) STEP((k) + 3)

__attribute__((noinline)) static void apply(uint64_t *totals, uint32_t mode, uint64_t weight)
{
    FOUR_STEPS(0) FOUR_STEPS(4) FOUR_STEPS(8) FOUR_STEPS(12) FOUR_STEPS(16) FOUR_STEPS(20)
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    static const uint32_t common[] = {MODES};
    static uint32_t modes[RECORDS];
    srandom(strtoul(argv[1], NULL, 10));
    for (int i = 0, kind = 0; i < RECORDS; i++) {
        kind = (kind + (random() % RUN_LENGTH == 0)) % (int)(sizeof common / sizeof *common);
        modes[i] = random() % ODD_ONE_IN ? common[kind] : random();
    }
    uint64_t totals[8] = {0};
    for (long round = strtol(argv[2], NULL, 10); round > 0; round--)
        for (int i = 0; i < RECORDS; i++)
            apply(totals, modes[i], i);
    for (int i = 0; i < 8; i++)
        printf("%llu\n", (unsigned long long)totals[i]);
    return 0;
}
