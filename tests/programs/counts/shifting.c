/* The number of arguments decides which ways are hot. */
#include "pick.h"

SIDES(cold);
SIDES(first);
SIDES(between);
SIDES(again);
SIDES(one);
SIDES(other);
SIDES(loop);
static inline void rarely(unsigned x, unsigned limit)
{
    if (x % 10 < limit)
        left_cold();
    else
        right_cold();
    JOIN;
}

APART static void split(unsigned x, unsigned limit)
{
    rarely(x, limit);
}

APART static void correlated(unsigned x, unsigned limit)
{
    int big = x % 10 > limit;
    if (big)
        left_first();
    else
        right_first();
    JOIN;
    if (x & 1)
        left_between();
    else
        right_between();
    JOIN;
    if (big)
        left_again();
    else
        right_again();
    JOIN;
}

static void one(unsigned x)
{
    if (x % 10 < 3)
        left_one();
    else
        right_one();
    JOIN;
}

static void other(unsigned x)
{
    if (x % 10 < 6)
        left_other();
    else
        right_other();
    JOIN;
}

void (*table[])(unsigned) = {one, other};

APART static void indirect(unsigned x, unsigned limit)
{
    table[x / 10 % 10 < limit](x);
    JOIN;
}

APART static void loop(unsigned count, unsigned limit)
{
    for (unsigned i = 0; i < count; i++) {
        if (i % 10 < limit)
            left_loop();
        else
            right_loop();
        JOIN;
    }
}

int main(int argc, char **argv __attribute__((unused)))
{
    unsigned limit = argc == 1 ? 0 : argc == 2 ? 7 : 4;
    for (unsigned i = 0; i < 1000; i++) {
        split(i, limit);
        correlated(i, limit);
        indirect(i, limit);
    }
    loop(1000 * argc, limit);
    return 0;
}
