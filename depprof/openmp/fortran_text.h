/*
 * The statements of a Fortran file, in free or fixed form. Each is joined from its lines, put in
 * lower case, and stripped of its blanks, its comments and the contents of its strings.
 */
#pragma once

#include "base/source_file.h"

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyz0123456789_$"

typedef struct {
    char *text; /* a directive's is its sentinel and the rest: "!$ompparalleldo" */
    size_t offset;
    uint32_t first_line, last_line;
    uint32_t label; /* or 0 */
} Statement;

typedef struct {
    GArray *statements; /* Statement */
} FortranText;

FortranText *fortran_text_new(const SourceFile *file);
void fortran_text_free(FortranText *text);

static inline const Statement *statement_at(const FortranText *text, uint32_t index)
{
    return &g_array_index(text->statements, Statement, index);
}

/* The first `wanted` outside parentheses, or the text's end. */
static inline const char *find_outside(const char *text, char wanted)
{
    for (int depth = 0; *text && (depth > 0 || *text != wanted); text++)
        depth += (*text == '(') - (*text == ')');
    return text;
}

static inline bool is_assignment(const char *text)
{
    return *find_outside(text, '=');
}
