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

typedef enum {
    SOURCES_UNUSED,
    SOURCES_OPTIONAL,
    SOURCES_NEEDED, /* such a format also knows a function only by its name */
} SourceUse;

typedef struct Export Export;

typedef struct {
    const char *name;
    GBytes *(*write)(const Export *export, GError **error);
    SourceUse sources;
    bool has_paths, is_text;
} ExportFormatInfo;

extern const ExportFormatInfo export_formats[EXPORT_FORMAT_COUNT];

typedef struct {
    QueryOptions query; /* with `from`, only its `binary` is read, and that may be NULL */
    const char *from;   /* a JSON profile to read in place of the database, or NULL */
    ExportFormat format;
    unsigned gcc_version; /* for EXPORT_GCC; 0 for that of the gcc in PATH */
    bool low_memory;      /* estimate the paths from a quarter as many samples */
    bool force;           /* write it even if it is too thin to help */
    const char *output;   /* as output_write() takes it */
} ExportOptions;

/* The error is ERROR_NOT_SAMPLED if the selected recordings hold nothing of the module. */
bool query_export(const ExportOptions *options, GError **error);
