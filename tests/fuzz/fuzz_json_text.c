/* Parsing a piece at a time gives the tree that json-c gives at once. A ~ makes a container long.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/json/parser.h"

enum {
    PADDING = 17 << 10,
    MAX_TEXT = 8 * PADDING,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void walk(JsonText *text, json_object *value, json_object *expected)
{
    if (json_object_is_type(value, json_type_object)) {
        json_object_object_foreach(value, key, member)
            walk(text, member, json_object_object_get(expected, key));
    }
    if (!json_object_is_type(value, json_type_array))
        return;
    bool is_list = json_object_is_type(expected, json_type_array);
    const char *cursor = NULL;
    size_t count = 0;
    for (json_object *item; json_text_next(text, value, count, &cursor, &item, NULL); count++)
        walk(text, item, is_list ? json_object_array_get_idx(expected, count) : NULL);
    if (is_list && count != json_object_array_length(expected))
        abort();
}

/* NULL unless it is JSON by the standard, as far as json-c checks that. */
static json_object *parse_strictly(const GString *source)
{
    json_tokener *tokener = json_tokener_new();
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    json_object *tree = json_tokener_parse_ex(tokener, source->str, (int)source->len);
    json_tokener_free(tokener);
    if (json_object_is_type(tree, json_type_object) && strlen(source->str) == source->len)
        return tree;
    json_object_put(tree);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) source = g_string_new(NULL);
    for (size_t i = 0; i < size; i++)
        if (data[i] == '~' && source->len < MAX_TEXT)
            g_string_append_printf(source, "%*s", PADDING, "");
        else
            g_string_append_c(source, (char)data[i]);
    json_object *expected = parse_strictly(source);
    g_autoptr(GBytes) bytes = g_bytes_new(source->str, source->len);
    g_autoptr(JsonText) text = json_text_new(bytes, NULL);
    json_object *tree = text ? json_text_tree(text, json_text_root(text), NULL) : NULL;
    if (expected &&
        strcmp(json_object_to_json_string(tree), json_object_to_json_string(expected)) != 0)
        abort();
    if (text)
        walk(text, json_text_root(text), expected);
    json_object_put(tree);
    json_object_put(expected);
    return 0;
}
