/* Finds the do loops in a Fortran file, and what around or inside one rules out a directive. */
#pragma once

#include "depprof/openmp/directive_site.h"
#include "depprof/openmp/fortran_text.h"

/* `line` may be any line of the do statement. */
DirectiveSite fortran_find_site(const FortranText *text, uint32_t line);

/* SourceRegion, in no order. */
GArray *fortran_list_regions(const FortranText *text);
