/* Works for a moment, then exits with 0 only if it has root's rights and was started as expected.
 */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "enough.h"

int main(int argc, char **argv)
{
    const char *milliseconds = getenv("MILLISECONDS");
    if (argc < 2 || argc > 3 || strcmp(argv[argc - 1], "argument") != 0 || !milliseconds)
        return 2;
    long ticks = strtol(milliseconds, NULL, 10) * (CLOCKS_PER_SEC / 1000);
    while (clock() < ticks || (ticks > 0 && wants_more_samples()))
        continue;
    return geteuid() != 0;
}
