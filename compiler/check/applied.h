/* The share of a profile's weight that some builds received. */
#pragma once

#include "compiler/check/misses.h"

typedef struct {
    const ModuleProfile *profile;
    uint64_t file_digest; /* of the file that it was read from */
    /* applied_find() sets the rest. */
    double weight;
    double lost;       /* of that weight */
    GArray *functions; /* FunctionWeight, by line */
    GPtrArray *builds; /* the BuildFile that are builds of it; without any, it does not count */
} CheckedModule;

typedef struct {
    double all, weight; /* of all modules, and of those that count */
    double lost, lost_by[MISS_REASONS];
    double assumed; /* taken as received, though the compiler leaves no proof */
    GArray *misses; /* Miss, one for each function and reason, heaviest first */
} Applied;

/* Holds CheckedModule. */
GArray *checked_modules_new(void);

/* `builds` holds BuildFile. Sorts the modules, heaviest first. */
Applied applied_find(GArray *modules, const GPtrArray *builds);
void applied_clear(Applied *applied);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Applied, applied_clear)

/* What is left of `weight` without `lost`, from 0 to 1. */
double applied_share(double weight, double lost);
