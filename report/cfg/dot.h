/* Control flow in DOT. Block n has the id `bn`, and arc n the id `an`. */
#pragma once

#include "report/cfg/visits.h"
#include "report/paths/paths.h"
#include "report/symbols/source_text.h"

typedef struct {
    const CodeMap *map;
    SourceText *sources; /* NULL to quote nothing */
    SourceGuard *guard;
} CodeGraphSource;

/* The graph of subgraph_choose(), which the caller frees. `*shown` is how many blocks it has. */
char *dot_function(const CodeGraphSource *code, uint32_t function, const FunctionVisit *focus,
                   guint *shown);

/* One graph, with a cluster for each of the view's top groups. */
void paths_print_dot(const PathsView *view, const CodeMap *map, FILE *stream);
