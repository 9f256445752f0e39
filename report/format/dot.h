/* Writing Graphviz's DOT language, and having `dot` lay it out. */
#pragma once

#include <glib.h>
#include <stdio.h>

enum {
    DOT_LINE_CHARACTERS = 30,
};

/* The opening of a digraph, with the look that all our graphs share. dot_end() closes it. */
GString *dot_begin(void);
char *dot_end(GString *graph);
/* Closes the graph, prints it and frees it. */
void dot_print(GString *graph, FILE *stream);

/* Appends text to a quoted label, cut to `most` characters. Whatever it holds, it stays text. */
void dot_text(GString *graph, const char *text, guint most);

/* The same, as a line of its own that begins at the left. */
void dot_line(GString *graph, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* From the DOT of some graphs to an `<svg>` element for each. It runs `dot` once. */
GPtrArray *dot_lay_out(const GPtrArray *graphs, GError **error);
