/* The words of a parallel loop's directive. */
#pragma once

#include "depprof/findings.h"
#include "depprof/openmp/site.h"

/*
 * Why the clauses would go wrong on the loop as it is written, or NULL. A constant. `modules` has a
 * SiteFinder for each Fortran file of the program.
 */
const char *clauses_obstacle(const Finding *finding, const SiteFinder *finder, const Site *site,
                             const GPtrArray *modules);

/* With a schedule, if its iterations are uneven. The caller frees it. */
char *clauses_for(const Finding *finding, bool is_uneven);

/* A warning of floating-point reductions, or NULL. The caller frees it. */
char *clauses_remark(const Finding *finding);
