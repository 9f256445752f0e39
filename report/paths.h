/* The hot paths of a profile. */
#pragma once

#include "estimator/hot_path.h"
#include "report/source_guard.h"
#include "report/symbolized.h"
#include "report/table.h"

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

void paths_print_text(const PathsView *view, const Output *output);
void paths_print_json(const PathsView *view, FILE *stream);
