/* Turns a verdict's clauses into the text of a directive, and adds a schedule. */
#pragma once

#include "depprof/findings.h"
#include "depprof/openmp/parsed_source.h"

/*
 * Why the clauses would go wrong on the loop as it is written, or NULL. A constant. `modules` has
 * the FortranText of each file of the program.
 */
const char *clauses_obstacle(const Finding *finding, const ParsedSource *source,
                             const DirectiveSite *site, const GPtrArray *modules);

/* With a schedule, if its iterations are uneven. The caller frees it. */
char *clauses_text(const Finding *finding, bool is_uneven);

/* A warning of floating-point reductions, or NULL. The caller frees it. */
char *clauses_remark(const Finding *finding);
