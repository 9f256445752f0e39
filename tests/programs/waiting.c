/* Loads and branches whose behaviour is known. A comment names each line that the tests look at. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "enough.h"

enum {
    LARGE = 1 << 24,
    SMALL = 1 << 10,
    KEYS = 1 << 16,
};

static uint32_t keys[KEYS];
static volatile uint32_t odd, even;

__attribute__((noinline)) void probe(const uint32_t *table, uint32_t mask)
{
    for (int i = 0; i < KEYS; i++) {
        if (table[keys[i] & mask] & 1) /* scattered */
            odd = odd + 1;
    }
}

__attribute__((noinline)) uint32_t count(const uint32_t *table)
{
    uint32_t sum = 0;
    for (int i = 0; i < KEYS; i++) {
        uint32_t value = table[keys[i] % SMALL]; /* cached */
        if (i % 6 < 3)                           /* periodic */
            even = value;
        sum = keys[i] < UINT32_MAX / 4 ? sum + 1 : value; /* moved */
    }
    return sum;
}

static uint32_t next(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 32;
}

int main(void)
{
    uint64_t state = 1;
    uint32_t *table = malloc(LARGE * sizeof *table), sum = 0;
    for (int i = 0; i < LARGE; i++)
        table[i] = next(&state);
    do {
        for (int i = 0; i < KEYS; i++)
            keys[i] = next(&state);
        probe(table, LARGE - 1);
        sum += count(table);
    } while (wants_more_samples());
    printf("%u %u\n", sum, odd);
    free(table);
    return 0;
}
