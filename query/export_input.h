/* The modules that an export is written from, read from a database or from JSON profiles. */
#pragma once

#include "query/export.h"

typedef struct {
    const ExportFormatInfo *format; /* the caller sets it */
    /* ModuleProfile: at least one, with the source lines that the format uses. */
    GPtrArray *modules;
    GHashTable *contexts; /* from a ModuleProfile to its CallContexts, if it has pseudo-probes */
    GHashTable *files;    /* from a ModuleProfile to the path of its ELF file, if that is at hand */
    GStrv paths;          /* of all that was read */
} ExportInput;

/* Says which modules it leaves out or has only addresses of. Clear the input even if it fails. */
bool export_input_read(ExportInput *input, const ExportOptions *options, GError **error);
void export_input_clear(ExportInput *input);
