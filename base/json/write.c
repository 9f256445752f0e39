#include "base/json/write.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"

static json_object *put(json_object *object, const char *key, json_object *value)
{
    if (!object || !value ||
        json_object_object_add_ex(object, key, value, JSON_C_OBJECT_ADD_CONSTANT_KEY) != 0)
        exit_out_of_memory();
    return value;
}

static json_object *append(json_object *list, json_object *value)
{
    if (!list || !value || json_object_array_add(list, value) != 0)
        exit_out_of_memory();
    return value;
}

json_object *json_document_new(const char *name, int version)
{
    json_object *document = json_object_new_object();
    g_autofree char *format = g_strconcat("pathprof-", name, NULL);
    json_put_text(document, "format", format);
    json_put_count(document, "version", version);
    return document;
}

/*
 * Having joined a surrogate pair, json-c (0.16, at least) tests the low 16 bits of the result for a
 * surrogate again, and so replaces such characters as U+2D800. None of them controls a terminal.
 */
static bool is_misread_when_escaped(gunichar character)
{
    return character > 0xffff && (character & 0xf800) == 0xd800;
}

/* json-c leaves DEL and all later characters unescaped, and some of those control terminals. */
static void print_as_ascii(const char *text, size_t length, FILE *stream)
{
    for (const char *at = text, *end = text + length; at < end; at = g_utf8_next_char(at)) {
        const char *plain = at;
        while (at < end && (guchar)*at < 0x7f)
            at++;
        fwrite(plain, 1, at - plain, stream);
        if (at == end)
            return;
        gunichar character = g_utf8_get_char(at);
        if (is_misread_when_escaped(character)) {
            fwrite(at, 1, g_utf8_next_char(at) - at, stream);
            continue;
        }
        g_autofree gunichar2 *units = g_ucs4_to_utf16(&character, 1, NULL, NULL, NULL);
        for (const gunichar2 *unit = units; unit && *unit; unit++)
            fprintf(stream, "\\u%04x", *unit);
    }
}

static void print_value(json_object *value, int flags, size_t bytes_left_off, FILE *stream)
{
    size_t length = 0;
    const char *text =
        json_object_to_json_string_length(value, flags | JSON_C_TO_STRING_NOSLASHESCAPE, &length);
    if (!text)
        exit_out_of_memory();
    print_as_ascii(text, length - bytes_left_off, stream);
}

void json_print(json_object *document, FILE *stream)
{
    print_value(document, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED, 0, stream);
    fputc('\n', stream);
}

void json_print_compact(json_object *value, FILE *stream)
{
    print_value(value, JSON_C_TO_STRING_PLAIN, 0, stream);
}

void json_print_open(json_object *object, FILE *stream)
{
    print_value(object, JSON_C_TO_STRING_PLAIN, strlen("}"), stream);
}

void json_print_with_list(json_object *document, const char *key, size_t count, JsonItemMaker item,
                          void *context, FILE *stream)
{
    json_print_open(document, stream);
    fprintf(stream, ",\"%s\":[", key);
    for (size_t i = 0; i < count && !ferror(stream); i++) {
        g_autoptr(json_object) value = item(context, i);
        fputs(i ? ",\n" : "\n", stream);
        json_print_compact(value, stream);
    }
    fputs("\n]}\n", stream);
}

static json_object *new_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_object_new_string(valid);
}

void json_put_text(json_object *object, const char *key, const char *text)
{
    put(object, key, new_text(text));
}

void json_put_printable(json_object *object, const char *key, const char *text)
{
    g_autofree char *printable = text_printable(text);
    json_put_text(object, key, printable);
}

void json_put_count(json_object *object, const char *key, uint64_t count)
{
    put(object, key, json_object_new_uint64(count));
}

void json_put_number(json_object *object, const char *key, double number)
{
    /* JSON has no NaN, which is what a share of zero comes to. */
    put(object, key, json_object_new_double(isfinite(number) ? number : 0));
}

void json_put_flag(json_object *object, const char *key, bool flag)
{
    put(object, key, json_object_new_boolean(flag));
}

void json_put_address(json_object *object, const char *key, uint64_t address)
{
    char hex[sizeof "0x" + 2 * sizeof address];
    snprintf(hex, sizeof hex, "0x%" PRIx64, address);
    put(object, key, json_object_new_string(hex));
}

json_object *json_put_object(json_object *object, const char *key)
{
    return put(object, key, json_object_new_object());
}

json_object *json_put_list(json_object *object, const char *key)
{
    return put(object, key, json_object_new_array());
}

void json_append_text(json_object *list, const char *text)
{
    append(list, new_text(text));
}

void json_append_count(json_object *list, uint64_t count)
{
    append(list, json_object_new_uint64(count));
}

json_object *json_append_object(json_object *list)
{
    return append(list, json_object_new_object());
}

void json_put_module(json_object *object, const Module *module)
{
    json_put_text(object, "path", module->path);
    json_put_text(object, "build_id", module->build_id);
    json_put_text(object, "code_hash", module->code_hash);
}
