/*
 * The report: one HTML file that holds its style, its script and its data. The C code gathers the
 * data as JSON, and the script builds every view from that, so no name is ever read as markup.
 */
#pragma once

#include "base/counter.h"
#include "base/json/write.h"
#include "depprof/findings.h"
#include "estimator/adequacy.h"
#include "report/cfg/code_map.h"
#include "report/paths/paths.h"
#include "report/symbols/source_text.h"

typedef struct {
    json_object *data;
    SourceText *sources;       /* NULL if the page quotes no source */
    GPtrArray *graphs;         /* DOT */
    GHashTable *graph_indices; /* of those, by their text */
    GHashTable *file_indices;  /* by "recorded_ns is_withheld path" */
} Page;

Page *page_new(bool quotes_source);
void page_free(Page *page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Page, page_free)

/*
 * The hot paths, the branches in `correlations`, which holds Correlation, and the functions of
 * `module`, which may be ANY_MODULE.
 */
void page_add_code(Page *page, const PathsView *view, const CodeMap *map,
                   const GArray *correlations, uint32_t module);

typedef struct {
    const uint64_t *counters;
    const char *sources, *span; /* in words */
    guint recordings;
    Adequacy adequacy;
} Provenance;

void page_add_quality(Page *page, const PathsView *view, const CodeMap *map,
                      const Provenance *provenance);

void page_add_loops(Page *page, const Findings *findings);

/* Has Graphviz lay out the graphs, and returns the file. */
GBytes *page_finish(Page *page, GError **error);

/* The rest is for the files of this folder. */

/* Takes the DOT, and returns the index of its picture. */
guint page_graph(Page *page, char *dot);

/* Quotes the line and those around it, if that is allowed. Returns the index of the file. */
guint page_quote(Page *page, Citation citation, uint32_t line);
