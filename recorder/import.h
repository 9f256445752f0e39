/* One import, from a file of branch stacks to a segment and a summary. It adds all or nothing. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *database;
    const char *path; /* "-" for standard input */
    char **binaries;  /* may be NULL */
} ImportOptions;

/* It handles the first SIGINT or SIGTERM itself. */
bool import_run(const ImportOptions *options, GError **error);
