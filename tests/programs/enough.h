/* Lets a program work until its test has enough samples: see record_until() in harness.py. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

static inline int wants_more_samples(void)
{
    const char *enough = getenv("ENOUGH");
    return enough && access(enough, F_OK) != 0;
}
