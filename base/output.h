/* Writing an exported file. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/permission.h"

/*
 * Replaces the file at once or not at all. It is no more readable than `inputs`, nor than the file
 * that it replaces. "-" is standard output.
 */
bool output_write(const char *path, GBytes *contents, const char *const *inputs, GError **error);

/* Before printing what is derived from `inputs`, in case the shell has made a file for it. */
void output_narrow_stdout(const char *const *inputs);

/* Before adding `input` to a database that others may be able to read. It logs any change. */
bool output_narrow_database(const char *path, const char *input, GError **error);

/* Whether it is an ELF file or part of a database, and so cannot be an earlier export. */
bool output_is_precious(const char *path);
