/* Where a loop's directive goes, and whether the loop is written as OpenMP demands. */
#pragma once

#include "base/loop.h"
#include "base/source_file.h"

typedef struct {
    const char *obstacle; /* why it can have none, as in "it is a while loop"; or NULL */
    bool is_threaded;     /* the obstacle is that OpenMP governs it already */
    size_t offset;        /* where its statement begins */
    uint32_t last_line;
} Site;

typedef struct SiteFinder SiteFinder;

/* The file must outlive it. */
SiteFinder *site_finder_new(const SourceFile *file);
void site_finder_free(SiteFinder *finder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SiteFinder, site_finder_free)

/* The column counts bytes from 1, as GCC's do. With 0 it takes the line's first loop. */
Site site_find(const SiteFinder *finder, uint32_t line, uint32_t column);

/* Of a site without an obstacle. Never true of Fortran, which reads its bounds before any copy. */
bool site_header_mentions(const SiteFinder *finder, const Site *site, const char *name);

/* Of the Fortran variable that a line would mean by this name. */
bool site_has_in_namelist(const SiteFinder *finder, uint32_t line, const char *name);
bool site_renames(const SiteFinder *finder, uint32_t line, const char *name);

/*
 * Whether the text shows that `inner` lies in `outer`, and that its header names nothing that
 * `outer` sets. It then has one length in all iterations of `outer`. Never true of Fortran.
 */
bool site_is_steady_in(const SiteFinder *finder, const SourcePlace *inner,
                       const SourcePlace *outer);

/*
 * Moves a place in a loop's header to the loop's keyword; in Fortran, to column 0 of the same line.
 * Returns false if it lies in no header.
 */
bool site_find_keyword(const SiteFinder *finder, uint32_t *line, uint32_t *column);

/* A file that was read once, for many sites. All NULL if it cannot be read. */
typedef struct {
    SourceFile *file;
    SiteFinder *finder;
    const char *hash; /* loop_source_hash() */
} SiteText;

GHashTable *site_texts_new(void);
const SiteText *site_text_get(GHashTable *texts, const char *path, Syntax syntax);

/* The lines of a loop, however it is written, or of a function. */
typedef struct {
    uint32_t first_line, last_line;
    const char *function; /* its name, interned and in lower case; NULL for a loop */
} Region;

/* In no order. The caller frees it. */
GArray *site_regions(const SiteFinder *finder);

#define SITE_THREADED "OpenMP governs it already"
#define SITE_HOLDS_DIRECTIVES "it holds OpenMP directives"
#define SITE_OTHER_DIRECTIVE "another directive applies to it"
#define SITE_UNREADABLE "its text cannot be followed to its end"
#define SITE_JUMPS_OUT "a statement in it jumps out of it"
#define SITE_WHILE "it is a while loop, and OpenMP needs a counted one"
