/* The site of a loop of Fortran. */
#pragma once

#include "depprof/openmp/fortran_text.h"
#include "depprof/openmp/site.h"

/* `line` may be any line of the do statement. */
Site fortran_site_find(const FortranText *text, const SourceFile *file, uint32_t line);
void fortran_list_regions(const FortranText *text, GArray *regions);
