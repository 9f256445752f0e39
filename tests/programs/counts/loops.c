/* Loops that GCC copies. */
#include "pick.h"

SIDES(inlined);
SIDES(unrolled);
SIDES(invariant);
SIDES(unswitched);
int numbers[1024];

static inline void inlined(unsigned x)
{
    if (x % 10 < 3)
        left_inlined();
    else
        right_inlined();
    JOIN;
}

APART static void unrolled(unsigned count)
{
#pragma GCC unroll 4
    for (unsigned i = 0; i < count; i++) {
        if (i % 4 == 0)
            left_unrolled();
        else
            right_unrolled();
        JOIN;
    }
}

APART static void peeled(unsigned x)
{
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++)
        inlined(x + i);
}

APART static void unswitched(unsigned count, int flag)
{
    for (unsigned i = 0; i < count; i++) {
        if (flag)
            left_invariant();
        else
            right_invariant();
        JOIN;
        if (i % 10 < 2)
            left_unswitched();
        else
            right_unswitched();
        JOIN;
    }
}

/* All its statements are at one place, and are no copies. */
#define THRICE(x)                                                                                  \
    do {                                                                                           \
        *(volatile int *)&numbers[0] = (x);                                                        \
        if ((x)&1)                                                                                 \
            *(volatile int *)&numbers[1] = (x);                                                    \
        *(volatile int *)&numbers[2] = (x);                                                        \
    } while (0)

APART static void macro(int x)
{
    THRICE(x); /* macro */
}

/* NOLINTBEGIN(clang-diagnostic-unknown-attributes): only GCC compiles this. */
__attribute__((noipa)) static void vectorized(int *to, int count)
{
    for (int i = 0; i < count; i++) /* its test */
        to[i] += 3;                 /* vectorized */
}

__attribute__((noipa)) static void nested(int *to, int rows)
{
    for (int row = 0; row < rows; row++) /* outer test */
        for (int i = 0; i < 8; i++)
            to[16 * row + i] += 3;
}
/* NOLINTEND(clang-diagnostic-unknown-attributes) */

int main(void)
{
    for (int i = 0; i < 100; i++) {
        unrolled(i % 23);
        peeled(i);
        unswitched(10, i % 4 == 0);
        macro(i);
    }
    vectorized(numbers, 1024);
    nested(numbers, 64);
    return 0;
}
