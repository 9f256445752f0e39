/* How much each build of each module counts in the profile of a target. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    const char *family; /* the same for all builds of one module */
    double samples;
    double cpu_seconds; /* that its counts cover; 0 if that is not known */
    int64_t age_ns;     /* since it last had new samples */
    double weight;      /* the result; 0 if it is left out */
} WeighedBuild;

/* `builds` holds pointers to structs that begin with one. It is sorted, each family's newest first.
 */
void builds_weigh(GPtrArray *builds, int64_t interval_ns, int64_t span_ns);
