/* Adds up the profiles of many modules, releases and workloads into the one that a compiler reads.
 */
#pragma once

#include "compiler/profile/module_profile.h"

#define MIXED_WEIGHTINGS                                                                           \
    "mix the weightings time and count, which have no common unit, so each of the two gets half"

/* Whether the modules that have counts by line are of both weightings. */
bool profiles_mix_weightings(const GPtrArray *modules);

/*
 * Multiplies the counts of each ModuleProfile by its weight, which is 1 afterwards. The two
 * weightings have no common unit, so they first get the same total.
 */
void profiles_weigh(GPtrArray *modules);

/*
 * Sorts weighed modules, the heaviest first, and spells the functions of all as the heaviest has
 * them: their paths, their first lines and the keys of their marks.
 */
void profiles_align(GPtrArray *modules);

/*
 * Takes what aligned modules hold, of which there is at least one. If several have counts by line,
 * the sum has none by address, and bears the name of the heaviest.
 */
ModuleProfile *profiles_add(GPtrArray *modules);
