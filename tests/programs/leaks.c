/* Works for a moment, and leaks more blocks than stale pointers can hide. */
#include <stdlib.h>
#include <time.h>

#include "enough.h"

static void *volatile block;

int main(void)
{
    for (int i = 0; i < 100; i++)
        block = malloc(77);
    while (clock() < CLOCKS_PER_SEC / 20 || wants_more_samples())
        for (volatile int i = 0; i < 30000; i++)
            continue;
    return 0;
}
