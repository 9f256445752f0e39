#include "base/json/read.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/transfer.h"

const char *json_get_text(json_object *object, const char *key)
{
    return json_object_get_string(json_object_object_get(object, key)) ?: "";
}

uint64_t json_get_count(json_object *object, const char *key)
{
    return json_object_get_uint64(json_object_object_get(object, key));
}

double json_get_number(json_object *object, const char *key)
{
    return json_object_get_double(json_object_object_get(object, key));
}

bool json_get_flag(json_object *object, const char *key)
{
    return json_object_get_boolean(json_object_object_get(object, key));
}

size_t json_list_length(json_object *list)
{
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

JsonNode json_field_root(JsonText *text, GError **error)
{
    return (JsonNode){json_text_root(text), .index = -1, .error = error, .text = text};
}

void json_field_reject(const JsonNode *node, const char *key, const char *expected)
{
    if (*node->error)
        return;
    g_autoptr(GString) place = g_string_new(key);
    for (; node->parent; node = node->parent) {
        g_autofree char *step = node->index < 0
                                    ? g_strdup_printf("%s.", node->key)
                                    : g_strdup_printf("%s[%zd].", node->key, node->index);
        g_string_prepend(place, step);
    }
    fail(node->error, "%s must be %s", place->str, expected);
}

/* NULL if it is missing or null. */
static json_object *member(const JsonNode *node, const char *key)
{
    return json_object_object_get(node->value, key);
}

static json_object *typed(const JsonNode *node, const char *key, json_type type,
                          const char *expected)
{
    json_object *value = member(node, key);
    if (!json_object_is_type(value, type))
        json_field_reject(node, key, expected);
    return *node->error ? NULL : value;
}

bool json_field_is_present(const JsonNode *node, const char *key)
{
    return member(node, key) != NULL;
}

JsonNode json_field_items(const JsonNode *node, const char *key)
{
    return (JsonNode){NULL, node, key, -1, node->error, node->text, NULL};
}

JsonNode json_field_object(const JsonNode *node, const char *key)
{
    JsonNode object = json_field_items(node, key);
    object.value = typed(node, key, json_type_object, "an object");
    return object;
}

bool json_field_flag(const JsonNode *node, const char *key)
{
    return json_object_get_boolean(typed(node, key, json_type_boolean, "true or false"));
}

static double number_or_nan(json_object *value)
{
    return json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double)
               ? json_object_get_double(value)
               : NAN;
}

/* Tools that hold numbers as doubles write a large count as 1e+17. */
uint64_t json_field_count(const JsonNode *node, const char *key, uint64_t most)
{
    json_object *value = member(node, key);
    double number = number_or_nan(value);
    bool is_whole = number >= 0 && number == floor(number) &&
                    (json_object_is_type(value, json_type_int) || number < 0x1p64);
    if (is_whole && json_object_get_uint64(value) <= most)
        return json_object_get_uint64(value);
    g_autofree char *expected = g_strdup_printf("a whole number from 0 to %" PRIu64, most);
    json_field_reject(node, key, expected);
    return 0;
}

double json_field_number(const JsonNode *node, const char *key)
{
    double number = number_or_nan(member(node, key));
    if (isfinite(number) && number >= 0)
        return fabs(number);
    json_field_reject(node, key, "a number that is not negative");
    return 0;
}

uint64_t json_field_address(const JsonNode *node, const char *key)
{
    static const char expected[] = "an address of at most 48 bits, such as \"0x11a4\"";
    const char *text = json_object_get_string(typed(node, key, json_type_string, expected)) ?: "";
    guint64 address = 0;
    if (!g_str_has_prefix(text, "0x") ||
        !g_ascii_string_to_unsigned(text + 2, 16, 0, code_vaddr(UINT64_MAX), &address, NULL))
        json_field_reject(node, key, expected);
    return address;
}

const char *json_field_text(const JsonNode *node, const char *key)
{
    const char *text = json_object_get_string(typed(node, key, json_type_string, "a string"));
    g_autofree char *printable = text_printable(text ?: "");
    return g_intern_string(printable);
}

uint32_t json_field_choice(const JsonNode *node, const char *key, const char *const *choices,
                           uint32_t count)
{
    const char *text = json_object_get_string(member(node, key));
    for (uint32_t i = 0; i < count; i++)
        if (g_strcmp0(text, choices[i]) == 0)
            return i;
    g_autoptr(GString) expected = g_string_new("one of");
    for (uint32_t i = 0; i < count; i++)
        g_string_append_printf(expected, "%s \"%s\"", i ? "," : "", choices[i]);
    json_field_reject(node, key, expected->str);
    return 0;
}

bool json_field_has_items(const JsonNode *node, const char *key)
{
    JsonNode item = json_field_items(node, key);
    return json_object_is_type(member(node, key), json_type_array) && json_field_next(&item);
}

json_object *json_field_list(const JsonNode *node, const char *key)
{
    json_object *list = typed(node, key, json_type_array, "a list");
    return list ? json_text_tree(node->text, list, node->error) : NULL;
}

bool json_field_next(JsonNode *item)
{
    static const char expected[] = "a list of objects";
    json_object *list = typed(item->parent, item->key, json_type_array, expected);
    if (!list ||
        !json_text_next(item->text, list, ++item->index, &item->cursor, &item->value, item->error))
        return false;
    if (!json_object_is_type(item->value, json_type_object))
        json_field_reject(item->parent, item->key, expected);
    return !*item->error;
}
