/* The member `loops` of a JSON profile, which is carried along as JSON. */
#pragma once

#include "base/json/field.h"

/* Checks what compilers take from it. NULL if there is none; else the caller has a reference. */
json_object *loop_list_read(const Node *document);

/* Appends a comma and the member, unless the list is NULL or empty. */
void loop_list_write(GString *text, json_object *list);
