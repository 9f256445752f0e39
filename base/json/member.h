/* Lenient reading of JSON: what is missing counts as zero, false or empty. */
#pragma once

#include <json.h>
#include <stdbool.h>

static inline const char *text_at(json_object *object, const char *key)
{
    return json_object_get_string(json_object_object_get(object, key)) ?: "";
}

static inline uint64_t count_at(json_object *object, const char *key)
{
    return json_object_get_uint64(json_object_object_get(object, key));
}

static inline double number_at(json_object *object, const char *key)
{
    return json_object_get_double(json_object_object_get(object, key));
}

static inline bool flag_at(json_object *object, const char *key)
{
    return json_object_get_boolean(json_object_object_get(object, key));
}

static inline size_t length_of(json_object *list)
{
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}
