/* Numbers as people read them. A result is a value, so it can go straight into a format. */
#pragma once

#include <stdint.h>

typedef struct {
    char text[40];
} Figure;

/* 1,234,567 */
Figure figure_count(uint64_t count);

/* 12.3%, 0.45% or <0.01%; nothing of nothing is 0%. */
Figure figure_percent(double part, double whole);

/* 350 ms, 4.2 s or 3 h 20 min */
Figure figure_duration(uint64_t ns);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
