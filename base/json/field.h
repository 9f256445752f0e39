/*
 * Reads the members of a JSON document, and names the place of the first that is wrong. After
 * that, every read gives an empty value and every list ends, so callers check once, at the end.
 */
#pragma once

#include <stdint.h>

#include "base/json/text.h"

typedef struct Node {
    json_object *value;
    const struct Node *parent; /* NULL for the document */
    const char *key;           /* under which the parent has it, or has the list that it is in */
    ssize_t index;             /* in that list, or -1 */
    GError **error;            /* never NULL */
    JsonText *text;
    const char *cursor; /* of json_text_next() */
    void (*prepare)(
        const struct Node *object); /* may be NULL; sees each object before it is read */
} Node;

Node field_root(JsonText *text, GError **error);

/* Notes that the member "must be" something else. */
void field_reject(const Node *node, const char *key, const char *expected);

bool field_is_present(const Node *node, const char *key);
Node field_object(const Node *node, const char *key);
bool field_flag(const Node *node, const char *key);
uint64_t field_count(const Node *node, const char *key, uint64_t most);
double field_number(const Node *node, const char *key); /* finite, and not negative */
uint64_t field_address(const Node *node, const char *key);

/* Printable and interned. */
const char *field_text(const Node *node, const char *key);

/* The index of the text among the choices. */
uint32_t field_choice(const Node *node, const char *key, const char *const *choices,
                      uint32_t count);

/* Whether it is a list that is not empty. */
bool field_has_items(const Node *node, const char *key);

/* A list as an ordinary tree, which the caller releases. NULL after an error. */
json_object *field_list(const Node *node, const char *key);

/* The place before the first object of the list. */
Node field_items(const Node *node, const char *key);

/* Moves to the next object of the list. The one before is then gone. */
bool field_next(Node *item);

#define FOR_EACH_ITEM(item, node, key)                                                             \
    for (Node item = field_items(node, key); field_next(&(item));)
