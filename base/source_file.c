#include "base/source_file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

SourceFile *source_file_new(const char *name, const char *text, size_t size)
{
    SourceFile *file = g_new(SourceFile, 1);
    *file = (SourceFile){
        .text = g_string_free(g_string_new_len(text, size), FALSE),
        .size = size,
        .syntax = source_syntax(name),
        .starts = g_array_new(FALSE, FALSE, sizeof(size_t)),
    };
    file->mark_size = g_str_has_prefix(file->text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    for (size_t start = 0; start < size;) {
        g_array_append_val(file->starts, start);
        const char *end = memchr(text + start, '\n', size - start);
        start = end ? (size_t)(end - text) + 1 : size;
    }
    g_array_append_val(file->starts, size);
    return file;
}

static bool check_file(const char *path, struct stat *status, GError **error)
{
    if (stat(path, status) != 0)
        return fail_errno(error, errno, "cannot read %s", path);
    if (!S_ISREG(status->st_mode))
        return fail(error, "%s is not a regular file", path);
    return status->st_size <= MAX_SOURCE_BYTES ||
           fail(error, "%s is larger than %d MiB", path, MAX_SOURCE_BYTES >> 20);
}

SourceFile *source_file_load(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    gsize size = 0;
    struct stat status;
    /* The kernel's own files claim no size, and reading some of them has effects. */
    if (!check_file(path, &status, error) ||
        (status.st_size > 0 && !g_file_get_contents(path, &text, &size, error)))
        return NULL;
    return source_file_new(path, text ?: "", size);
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
    uint32_t low = 1, high = source_file_lines(file);
    while (low < high) {
        uint32_t middle = (low + high + 1) / 2;
        if (source_line_start(file, middle) <= offset)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

const char *source_line_ending(const SourceFile *file, uint32_t line)
{
    size_t length = source_line_start(file, line + 1) - source_line_end(file, line);
    if (length == 0 && line > 1)
        return source_line_ending(file, line - 1);
    return length == 2 ? "\r\n" : "\n";
}
