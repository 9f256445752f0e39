#include "base/source_file.h"

#include <string.h>

#include "base/binary_search.h"
#include "base/fd.h"
#include "base/regular_file.h"
#include "base/source_hash.h"
#include "base/text.h"

SourceFile *source_file_new(const char *name, const char *text, size_t size)
{
    SourceFile *file = g_new(SourceFile, 1);
    *file = (SourceFile){
        .text = g_string_free(g_string_new_len(text, size), FALSE),
        .size = size,
        .syntax = source_syntax(name),
        .starts = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
    };
    file->bom_size = g_str_has_prefix(file->text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    for (uint32_t start = 0; start < size;) {
        g_array_append_val(file->starts, start);
        const char *end = memchr(text + start, '\n', size - start);
        start = end ? (size_t)(end - text) + 1 : size;
    }
    g_array_append_val(file->starts, (uint32_t){size});
    return file;
}

SourceFile *source_file_load(const char *path, size_t max_bytes)
{
    struct stat status;
    AUTO_FD int fd = regular_file_open(path, &status, NULL);
    g_autofree char *text = NULL;
    gsize size = 0;
    /* The kernel's own files claim no size, and reading some of them has effects. */
    if (fd < 0 || (size_t)status.st_size > max_bytes ||
        (status.st_size > 0 && !g_file_get_contents(FD_PATH(fd), &text, &size, NULL)) ||
        size > max_bytes)
        return NULL;
    SourceFile *file = source_file_new(path, text ?: "", size);
    file->hash = loop_source_hash(file->text, size);
    file->status = status;
    return file;
}

const char *source_hash_of_file(const char *path)
{
    g_autoptr(SourceFile) file = source_file_load(path, INT32_MAX);
    return file ? file->hash : loop_source_hash("", 0);
}

void source_file_free(SourceFile *file)
{
    if (!file)
        return;
    g_free(file->text);
    g_array_unref(file->starts);
    g_free(file);
}

size_t source_line_end(const SourceFile *file, uint32_t line)
{
    size_t start = source_line_start(file, line), end = source_line_start(file, line + 1);
    if (file->text[end - 1] != '\n')
        return end;
    end--;
    return end - (end > start && file->text[end - 1] == '\r');
}

uint32_t source_line_at(const SourceFile *file, size_t offset)
{
    return FIRST_INDEX(i, source_file_lines(file), source_line_start(file, i + 1) > offset);
}

const char *source_line_ending(const SourceFile *file, uint32_t line)
{
    size_t length = source_line_start(file, line + 1) - source_line_end(file, line);
    if (length == 0 && line > 1)
        return source_line_ending(file, line - 1);
    return length == 2 ? "\r\n" : "\n";
}
