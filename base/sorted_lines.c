#include "base/sorted_lines.h"

#include <string.h>

#include "base/binary_search.h"

static int by_bytes(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

GBytes *sorted_lines_join(GPtrArray *lines)
{
    g_ptr_array_sort(lines, by_bytes);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < lines->len; i++)
        g_string_append_c(g_string_append(text, lines->pdata[i]), '\n');
    return g_string_free_to_bytes(text);
}

GBytes *file_map(const char *path, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

static const char *line_start(const char *text, size_t offset)
{
    const char *before = memrchr(text, '\n', offset);
    return before ? before + 1 : text;
}

static const char *line_end(const char *line, const char *end)
{
    return (const char *)memchr(line, '\n', end - line) ?: end;
}

/* 0 if the line begins with the prefix, and else their order. */
static int compare(const char *line, const char *end, const char *prefix, size_t length)
{
    size_t size = line_end(line, MIN(end, line + length)) - line;
    return memcmp(line, prefix, size) ?: -(size < length);
}

GPtrArray *sorted_lines_find(GBytes *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *prefix = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    size_t size = 0, length = strlen(prefix);
    const char *start = g_bytes_get_data(text, &size) ?: "", *end = start + size;
    const char *line =
        start + FIRST_INDEX(i, size, compare(line_start(start, i), end, prefix, length) >= 0);
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
    while (line < end && compare(line, end, prefix, length) == 0) {
        const char *stop = line_end(line, end);
        g_ptr_array_add(found, g_strndup(line + length, stop - line - length));
        line = stop + (stop < end);
    }
    return found;
}

const char *field_take_text(char **fields)
{
    return g_intern_string(strsep(fields, "\t") ?: "");
}

uint64_t field_take_count(char **fields)
{
    return g_ascii_strtoull(strsep(fields, "\t") ?: "", NULL, 10);
}

double field_take_number(char **fields)
{
    return g_ascii_strtod(strsep(fields, "\t") ?: "", NULL);
}
