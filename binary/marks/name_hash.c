#include "binary/marks/name_hash.h"

#include <string.h>

/* This needs size_t, and does not declare it. */
#include <hashtab.h>

uint32_t name_hash(const char *name, const char *file)
{
    uint32_t hash = iterative_hash(name, strlen(name), 0);
    if (file[0])
        hash = iterative_hash(basename(file), strlen(basename(file)), hash);
    return (hash & INT32_MAX) ?: 1;
}
