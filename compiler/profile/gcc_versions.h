/* The major versions of GCC that pathprof works with. */
#pragma once

#include <stdint.h>

#define OLDEST_GCC 12
/* A later one gets counts by line. */
#define NEWEST_GCC_WITH_PLUGIN 16

/* Has a bit for each major version. */
typedef uint64_t GccVersions;
#define HIGHEST_GCC_IN_SET 63

static inline GccVersions gcc_versions_of(uint32_t major)
{
    return major <= HIGHEST_GCC_IN_SET ? (GccVersions)1 << major : 0;
}
