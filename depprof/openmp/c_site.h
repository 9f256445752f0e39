/* The site of a loop of C or C++. */
#pragma once

#include "depprof/openmp/c_text.h"
#include "depprof/openmp/site.h"

Site c_site_find(const CText *c, const SourceFile *file, uint32_t line, uint32_t column);
void c_list_regions(const CText *c, const SourceFile *file, GArray *regions);
bool c_find_keyword(const CText *c, const SourceFile *file, uint32_t *line, uint32_t *column);
bool c_is_steady_in(const CText *c, const SourceFile *file, const SourcePlace *inner,
                    const SourcePlace *outer);
