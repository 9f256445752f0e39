/*
 * GLib never frees its old table of interned strings when that grows, and LeakSanitizer reports it.
 * Only fuzzers intern enough to make it grow, so they are linked with a table of their own.
 */
#include <glib.h>

const char *__wrap_g_intern_string(const char *text);
const char *__wrap_g_intern_string(const char *text)
{
    static GStringChunk *strings;
    strings = strings ?: g_string_chunk_new(4096);
    return text ? g_string_chunk_insert_const(strings, text) : NULL;
}
