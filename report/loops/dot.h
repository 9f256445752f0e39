/*
 * Dependence graphs in DOT. A node is a source line. An arrow stands for the dependences of one
 * kind and effect between two lines, and runs from the earlier access to the later. Within one line
 * it stands for all kinds, and is drawn as the first.
 */
#pragma once

#include <stdio.h>

#include "depprof/findings.h"
#include "report/symbols/source_text.h"

static inline Citation cite_loop(const Finding *finding, const SourcePlace *place)
{
    return (Citation){place->file, .hash = finding_source_hash(finding, place->file)};
}

/*
 * One loop's graph, with at most `most` arrows; the caller frees it. `sources` may be NULL. `ids`
 * gets a uint32_t for each of finding_list_dependences(): its arrow n has the id `dn`, and
 * UINT32_MAX means that it was left out.
 */
char *dot_loop(const Finding *finding, SourceText *sources, guint most, GArray *ids);

/* One graph, with a cluster for each Finding. */
void loops_print_dot(const GPtrArray *shown, FILE *stream);
