/*
 * A text whose lines are sorted by their bytes, as look(1) takes it. A reader maps the file and
 * bisects it, so the lines that it does not ask for cost nothing.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Sorts the strings, which have no ends of lines, and joins them. */
GBytes *sorted_lines_join(GPtrArray *lines);

GBytes *file_map(const char *path, GError **error);

/* What follows the prefix in each line that begins with it. The array owns the strings. */
GPtrArray *sorted_lines_find(GBytes *text, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* These take the next of the fields between a line's tabs. Beyond its end they give "" or 0. */
const char *field_take_text(char **fields); /* interned */
uint64_t field_take_count(char **fields);
double field_take_number(char **fields);
