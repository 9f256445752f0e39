/* A source file's bytes, untouched, and where its lines begin. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/syntax.h"

#define MAX_SOURCE_BYTES (64 << 20)

typedef struct {
    char *text; /* a NUL follows it */
    size_t size;
    size_t bom_size; /* of the byte order mark, or 0 */
    Syntax syntax;   /* by the name's suffix; whoever knows better may change it */
    GArray *starts;  /* uint32_t: where each line begins, and then `size` */
    /* These are set only for a file that was loaded. */
    const char *hash; /* loop_source_hash() */
    struct stat status;
} SourceFile;

SourceFile *source_file_new(const char *name, const char *text, size_t size);
/* NULL unless the path, which anyone may have chosen, is of a readable regular file that fits. */
SourceFile *source_file_load(const char *path, size_t max_bytes);
void source_file_free(SourceFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceFile, source_file_free)

/* Lines count from 1. */
static inline uint32_t source_file_lines(const SourceFile *file)
{
    return file->starts->len - 1;
}

static inline size_t source_line_start(const SourceFile *file, uint32_t line)
{
    return g_array_index(file->starts, uint32_t, line - 1);
}

/* The same, but past a byte order mark. Compilers count columns from here. */
static inline size_t source_line_text(const SourceFile *file, uint32_t line)
{
    return line == 1 ? file->bom_size : source_line_start(file, line);
}

/* Before its LF or CR LF. */
size_t source_line_end(const SourceFile *file, uint32_t line);

uint32_t source_line_at(const SourceFile *file, size_t offset);

/* What ends this line, or for the last one the line before: "\n" or "\r\n". */
const char *source_line_ending(const SourceFile *file, uint32_t line);
