/* Reads the options of a command line, so that each is either used or refused. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Two options, by their long names, of which the second would make the first do nothing. */
typedef struct {
    const char *ignored, *beside;
} OptionConflict;

/*
 * As g_option_context_parse(), for entries that take no value, a file name or a list of those. It
 * also refuses an empty value, a second value where only one is kept, a value for a flag, and the
 * `conflicts`, which end with an empty one and may be NULL.
 */
bool options_parse(GOptionContext *context, const GOptionEntry *entries,
                   const OptionConflict *conflicts, int *argc, char ***argv, GError **error);
