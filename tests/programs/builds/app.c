/* With text.c as its shared library, the project of each recipe in docs/builds.md. */
#include <stdio.h>

int text_class(unsigned letter);

static unsigned counts[3];

__attribute__((noinline)) static void tally(unsigned number)
{
    if (number % 7 != 0)
        counts[text_class(number * 2654435761U >> 25)]++;
}

int main(void)
{
    for (unsigned i = 0; i < 20000; i++)
        tally(i);
    printf("%u %u %u\n", counts[0], counts[1], counts[2]);
}
