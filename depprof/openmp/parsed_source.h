/* A source file with its tokens or statements, in which to find loops whatever its language. */
#pragma once

#include "depprof/openmp/c_loop.h"
#include "depprof/openmp/fortran_loop.h"

typedef struct {
    SourceFile *file;
    CText *c; /* one of these two is NULL */
    FortranText *fortran;
    bool has_lone_returns; /* GCC ends a line at a CR, and git does not */
} ParsedSource;

/* Takes the file. */
ParsedSource *parsed_source_new(SourceFile *file);
void parsed_source_free(ParsedSource *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParsedSource, parsed_source_free)

/* The cache reads each file once, and owns it. NULL for a file that cannot be read. */
GHashTable *parsed_source_cache_new(void);
const ParsedSource *parsed_source_get(GHashTable *cache, const char *path, Syntax syntax);

/* The column counts bytes from 1, as GCC's do. With 0 it takes the line's first loop. */
DirectiveSite parsed_source_find_site(const ParsedSource *source, uint32_t line, uint32_t column);

/*
 * Moves a place in a loop's header to the loop's keyword; in Fortran, to column 0 of the same line.
 * Returns false if it lies in no header.
 */
bool parsed_source_find_keyword(const ParsedSource *source, uint32_t *line, uint32_t *column);
