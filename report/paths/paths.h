/*
 * The views of a profile's hot paths. JSON lists the paths as they are. For people, overlapping
 * paths become one group, its edges are expanded to steps, and repeated steps are folded.
 */
#pragma once

#include "report/format/table.h"
#include "report/paths/expand.h"
#include "report/paths/fold.h"
#include "report/paths/group.h"
#include "report/symbols/source_text.h"

typedef struct {
    SymbolizedProfile *symbols;
    const HotPaths *hot;
    uint32_t length;
    Scope scope;
    const char *method; /* NULL if the counts are exact */
    const char *weighting;
    double sample_edges; /* in the mean */
    /* The rest is for the text. */
    uint32_t top;       /* how many groups */
    const char *binary; /* the filters, or NULL */
    const char *function;
    SourceGuard *guard;
    bool addresses;
} PathsView;

/* How many paths the text needs, for `top` groups to be complete. */
uint32_t paths_needed_for_text(uint32_t top, uint32_t length);

/* Such as "of 20 edges through main". The caller frees it. */
char *paths_describe(const PathsView *view);

/* As path_expand(), for a group. */
GArray *paths_expand(const PathsView *view, const PathGroup *group);

/* The FoldTokens of expanded steps, in the order of the rows. An item's value is a step. */
GArray *paths_fold(const PathsView *view, const GArray *expanded, bool is_loop);

/* Prints one group as rows that read like the source: a branch to a row. */
void paths_print_listing(const PathsView *view, const PathGroup *group, SourceText *sources,
                         const Console *console);

void paths_print_text(const PathsView *view, const Console *console);
void paths_print_json(const PathsView *view, FILE *stream);
