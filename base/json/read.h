/* Reads the members of JSON objects, either leniently or with checks. */
#pragma once

#include <stdint.h>

#include "base/json/parser.h"

/* Lenient reading, of our own documents: what is missing counts as zero, false or empty. */
const char *json_get_text(json_object *object, const char *key);
uint64_t json_get_count(json_object *object, const char *key);
double json_get_number(json_object *object, const char *key);
bool json_get_flag(json_object *object, const char *key);
size_t json_list_length(json_object *list);

/*
 * Checked reading, of files from outside. The first member that is wrong sets an error that names
 * its place. After that, every read gives an empty value and every list ends, so callers check
 * once, at the end. A node is an object together with its place in the document.
 */
typedef struct JsonNode {
    json_object *value;
    const struct JsonNode *parent; /* NULL for the document */
    const char *key; /* under which the parent has it, or has the list that it is in */
    ssize_t index;   /* in that list, or -1 */
    GError **error;  /* never NULL */
    JsonText *text;
    const char *cursor; /* of json_text_next() */
} JsonNode;

JsonNode json_field_root(JsonText *text, GError **error);

/* Notes that the member "must be" something else. */
void json_field_reject(const JsonNode *node, const char *key, const char *expected);

bool json_field_is_present(const JsonNode *node, const char *key);
JsonNode json_field_object(const JsonNode *node, const char *key);
bool json_field_flag(const JsonNode *node, const char *key);
uint64_t json_field_count(const JsonNode *node, const char *key, uint64_t most);
double json_field_number(const JsonNode *node, const char *key); /* finite, and not negative */
uint64_t json_field_address(const JsonNode *node, const char *key);

/* Printable and interned. */
const char *json_field_text(const JsonNode *node, const char *key);

/* The index of the text among the choices. */
uint32_t json_field_choice(const JsonNode *node, const char *key, const char *const *choices,
                           uint32_t count);

/* Whether it is a list that is not empty. */
bool json_field_has_items(const JsonNode *node, const char *key);

/* A list as an ordinary tree, which the caller releases. NULL after an error. */
json_object *json_field_list(const JsonNode *node, const char *key);

/* The place before the first object of the list. */
JsonNode json_field_items(const JsonNode *node, const char *key);

/* Moves to the next object of the list. The one before is then gone. */
bool json_field_next(JsonNode *item);

#define FOR_EACH_ITEM(item, node, key)                                                             \
    for (JsonNode item = json_field_items(node, key); json_field_next(&(item));)
