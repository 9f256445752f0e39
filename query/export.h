/* Writes one module's profile in a compiler's format, from a database or from a JSON profile. */
#pragma once

#include "query/query.h"

typedef enum {
    EXPORT_JSON,
    EXPORT_GCC,
    EXPORT_LLVM,
    EXPORT_BOLT,
    EXPORT_PROPELLER,
    EXPORT_PPROF,
    EXPORT_FORMAT_COUNT,
} ExportFormat;

const char *export_format_name(ExportFormat format);
bool export_format_is_text(ExportFormat format);
bool export_format_has_paths(ExportFormat format);

typedef struct {
    QueryOptions query; /* with `from`, only its `binary` is read, and that may be NULL */
    const char *from;   /* a JSON profile to read in place of the database, or NULL */
    ExportFormat format;
    unsigned gcc_version; /* for EXPORT_GCC; 0 for that of the gcc in PATH */
    bool raw;             /* leave the counts as they were observed */
    bool low_memory;      /* estimate the paths from a quarter as many samples */
    const char *output;   /* as output_write() takes it */
} ExportOptions;

/* The error is ERROR_NOT_SAMPLED if the selected recordings hold nothing of the module. */
bool query_export(const ExportOptions *options, GError **error);
