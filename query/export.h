/* Writes the profile of some modules in a compiler's format, from a database or from a JSON
 * profile. */
#pragma once

#include "query/query.h"

typedef enum {
    EXPORT_JSON,
    EXPORT_GCC,
    EXPORT_LLVM,
    EXPORT_BOLT,
    EXPORT_PROPELLER,
    EXPORT_PPROF,
    EXPORT_ORDER,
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
    SourceUse sources; /* a format that has no use for them is by address, and of one module */
    bool has_paths, is_text;
} ExportFormatInfo;

extern const ExportFormatInfo export_formats[EXPORT_FORMAT_COUNT];

typedef struct {
    QueryOptions query; /* without `binary` */
    char **binaries;    /* as query_find_module() takes each, or NULL */
    bool takes_all;     /* every module of the database; `binaries` then only give their files */
    char **from;        /* JSON profiles to read in place of the database, or NULL */
    ExportFormat format;
    unsigned gcc_version; /* for EXPORT_GCC; 0 for that of the gcc in PATH */
    bool low_memory;      /* estimate the paths from a quarter as many samples */
    bool force;           /* write it even if it is too thin to help */
    const char *output;   /* as output_write() takes it */
} ExportOptions;

/* The error is ERROR_NOT_SAMPLED if the selected recordings hold too little of a module. */
bool query_export(const ExportOptions *options, GError **error);
