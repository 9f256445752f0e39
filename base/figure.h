/* Numbers as people read them. A result is a value, so it can go straight into a format. */
#pragma once

#include <stdint.h>

typedef struct {
    char text[64];
} Figure;

/* 1,234,567 */
Figure figure_count(uint64_t count);

/* "1 sample" or "1,234 samples". The noun is short, and its plural ends in s. */
Figure figure_counted(uint64_t count, const char *noun);

/* 12.3%, 0.45% or <0.01%. It is 0% if `whole` is 0. */
Figure figure_percent(double part, double whole);

/* The same for a fraction. An estimate that exceeds 1 is shown as 100%. */
Figure figure_share(double share);

/* 350 ms, 4.2 s or 3 h 20 min */
Figure figure_duration(uint64_t ns);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
