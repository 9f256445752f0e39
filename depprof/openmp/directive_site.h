/* What the readers of C and of Fortran report about the loops in a file's text. */
#pragma once

#include "base/source_file.h"

/* Where a loop's directive goes, or why the loop as it is written can have none. */
typedef struct {
    const char *obstacle; /* a constant, such as "it is a while loop"; or NULL */
    bool is_threaded;     /* the obstacle is that OpenMP governs it already */
    size_t offset;        /* where its statement begins */
    uint32_t last_line;   /* 0 if its end was not found */
} DirectiveSite;

/* The obstacles that both languages have. */
#define SITE_THREADED "OpenMP governs it already"
#define SITE_HOLDS_DIRECTIVES "it holds OpenMP directives"
#define SITE_OTHER_DIRECTIVE "another directive applies to it"
#define SITE_UNREADABLE "its text cannot be followed to its end"
#define SITE_JUMPS_OUT "a statement in it jumps out of it"
#define SITE_WHILE "it is a while loop, and OpenMP needs a counted one"

/* The lines of a loop, however it is written, or of a function. */
typedef struct {
    uint32_t first_line, last_line;
    const char *function; /* its name, interned and in lower case; NULL for a loop */
} SourceRegion;
