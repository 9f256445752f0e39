/* A source file's bytes, untouched, and where its lines begin. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/syntax.h"

#define MAX_SOURCE_BYTES (64 << 20)

typedef struct {
    char *text; /* a NUL follows it */
    size_t size;
    size_t mark_size; /* of the byte-order mark, or 0 */
    Syntax syntax;
    GArray *starts; /* size_t: where each line begins, and then `size` */
} SourceFile;

/* These take the syntax from the name's suffix. */
SourceFile *source_file_new(const char *name, const char *text, size_t size);
SourceFile *source_file_load(const char *path, GError **error);
void source_file_free(SourceFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceFile, source_file_free)

/* Lines count from 1. */
static inline uint32_t source_file_lines(const SourceFile *file)
{
    return file->starts->len - 1;
}

static inline size_t source_line_start(const SourceFile *file, uint32_t line)
{
    return g_array_index(file->starts, size_t, line - 1);
}

/* Before its LF or CR LF. */
size_t source_line_end(const SourceFile *file, uint32_t line);

uint32_t source_line_at(const SourceFile *file, size_t offset);

/* What ends this line, or for the last one the line before: "\n" or "\r\n". */
const char *source_line_ending(const SourceFile *file, uint32_t line);
