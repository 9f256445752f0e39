/*
 * A JSON document, parsed a piece at a time. json-c's tree takes 20 to 300 times the size of its
 * text, so a long list stays text, and only the item in hand is a tree.
 */
#pragma once

#include <glib.h>
#include <json.h>
#include <stdbool.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)

enum {
    MAX_JSON_BYTES = 1 << 30,
    MAX_JSON_DEPTH = 2064,
};

typedef struct JsonText JsonText;

/* Fails unless the bytes are one object. A mistake in a long list shows when its item is read. */
JsonText *json_text_new(GBytes *bytes, GError **error);
void json_text_free(JsonText *text);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JsonText, json_text_free)

/* The bytes of a file of at most MAX_JSON_BYTES. "-" is standard input. */
GBytes *json_file_read(const char *path, GError **error);

/* The text owns it. Its lists may be read only through the functions below. */
json_object *json_text_root(const JsonText *text);

/*
 * Gives the items of a list in order, and false at its end. `*cursor` is NULL at first. An item
 * lasts until the next one of that list is taken.
 */
bool json_text_next(JsonText *text, json_object *list, size_t index, const char **cursor,
                    json_object **item, GError **error);

/* The root or one of the lists as an ordinary tree, which the caller releases. */
json_object *json_text_tree(JsonText *text, json_object *value, GError **error);
