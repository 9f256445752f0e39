/*
 * Finds the loops in the tokens of a C or C++ file, and what around or inside one rules out a
 * directive: jumps, other directives, macros. Statements are only skipped, never parsed, and what
 * cannot be skipped with certainty is an obstacle.
 */
#pragma once

#include "base/loop.h"
#include "depprof/openmp/c_text.h"
#include "depprof/openmp/directive_site.h"

/* See parsed_source.h, which checks the line for these two. */
DirectiveSite c_find_site(const CText *c, const SourceFile *file, uint32_t line, uint32_t column);
bool c_find_keyword(const CText *c, const SourceFile *file, uint32_t *line, uint32_t *column);

/* SourceRegion, in no order. */
GArray *c_list_regions(const CText *c, const SourceFile *file);

/*
 * Whether the text shows that `inner` lies in `outer`, and that its header names nothing that
 * `outer` sets. It then has the same trip count in all iterations of `outer`.
 */
bool c_has_fixed_trips(const CText *c, const SourceFile *file, const SourcePlace *inner,
                       const SourcePlace *outer);
