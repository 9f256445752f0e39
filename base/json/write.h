/*
 * Builds and prints JSON documents. What is printed is ASCII, and so safe on any terminal, but for
 * a few letters whose escapes json-c would misread. Bytes that are not UTF-8 become U+FFFD.
 */
#pragma once

#include <stdio.h>

#include "base/json/parser.h"
#include "base/module.h"

/* An object with `format` ("pathprof-" and the name) and `version`. */
json_object *json_document_new(const char *name, int version);

/* These add a member to an object, and the last two return its value. Keys are not copied. */
void json_put_text(json_object *object, const char *key, const char *text);
void json_put_count(json_object *object, const char *key, uint64_t count);
void json_put_number(json_object *object, const char *key, double number);
void json_put_flag(json_object *object, const char *key, bool flag);
void json_put_address(json_object *object, const char *key, uint64_t address);
json_object *json_put_object(json_object *object, const char *key);
json_object *json_put_list(json_object *object, const char *key);

/* As json_put_text(), with control and direction characters made visible by text_printable(). */
void json_put_printable(json_object *object, const char *key, const char *text);

/* Adds `path`, `build_id` and `code_hash`. */
void json_put_module(json_object *object, const Module *module);

/* These add an item to a list. The object is empty at first. */
void json_append_text(json_object *list, const char *text);
void json_append_count(json_object *list, uint64_t count);
json_object *json_append_object(json_object *list);

/* Prints a document with indentation, for people. */
void json_print(json_object *document, FILE *stream);

/* Prints a value on one line, without a newline. */
void json_print_compact(json_object *value, FILE *stream);

/* The same for an object, but without its closing brace, so that more members can follow. */
void json_print_open(json_object *object, FILE *stream);

/*
 * Prints a document with one more member: a list of `count` items, each on a line. An item is made
 * when its turn comes and then released, so a long list is never in memory.
 */
typedef json_object *(*JsonItemMaker)(void *context, size_t index);
void json_print_with_list(json_object *document, const char *key, size_t count, JsonItemMaker item,
                          void *context, FILE *stream);
