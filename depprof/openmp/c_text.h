/*
 * The tokens of a C or C++ file as it is written: nothing is included or expanded, and every branch
 * of a conditional is kept. Each branch starts with the brackets that were open at its #if.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define NO_TOKEN UINT32_MAX

typedef struct {
    uint32_t offset, length;
    uint32_t parent;  /* the opening bracket around it, or NO_TOKEN */
    uint32_t partner; /* of a bracket that has one, or NO_TOKEN */
    bool is_word;
} CToken;

typedef struct {
    uint32_t next; /* the token that follows it */
    char *text;    /* after the #, its tokens separated by one space; "NAME(" stays together */
} CDirective;

typedef struct {
    const char *text;
    GArray *tokens;     /* CToken, without those of directives */
    GArray *directives; /* CDirective */
    GHashTable *macros; /* by name: what follows it, or NULL if it is defined twice */
    bool renumbers;     /* it has #line */
} CText;

/* The text, which a NUL follows, must outlive it. */
CText *c_text_new(const char *text, size_t size);
void c_text_free(CText *c);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CText, c_text_free)

/* These take any index: past the end lies an empty token. */
const CToken *c_token(const CText *c, uint32_t index);
bool c_is(const CText *c, uint32_t index, const char *text);
/* `texts` are separated by spaces. */
bool c_is_any(const CText *c, uint32_t index, const char *texts);
bool c_same(const CText *c, uint32_t left, uint32_t right);
char *c_spelling(const CText *c, uint32_t index);

/* The token after this one, or after the group that it opens; NO_TOKEN if that never closes. */
uint32_t c_skip(const CText *c, uint32_t index);

/* The first of `texts` in [from, to) that no bracket in there encloses, or `to`. */
uint32_t c_find(const CText *c, uint32_t from, uint32_t to, const char *texts);

/* The first token that begins at or after the offset. */
uint32_t c_token_from(const CText *c, size_t offset);
