/* The member `loops` of a JSON profile, which is carried along as JSON. */
#pragma once

#include "base/json/read.h"

/* Checks what compilers take from it. NULL if there is none; else the caller has a reference. */
json_object *loop_list_read(const JsonNode *document);
