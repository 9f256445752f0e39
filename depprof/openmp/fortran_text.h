/*
 * The statements and procedures of a Fortran file, in free or fixed form. Each statement is joined
 * from its lines, put in lower case, and stripped of its blanks, its comments and the contents of
 * its strings.
 */
#pragma once

#include "base/source_file.h"

#define FORTRAN_NAME_BYTES "abcdefghijklmnopqrstuvwxyz0123456789_$"

typedef struct {
    char *text; /* a directive's is its sentinel and the rest: "!$ompparalleldo" */
    size_t offset;
    uint32_t first_line, last_line;
    uint32_t label; /* or 0 */
} FortranStatement;

typedef struct {
    GArray *statements; /* FortranStatement */
    bool is_fixed_form;
} FortranText;

FortranText *fortran_text_new(const SourceFile *file, Syntax syntax);
void fortran_text_free(FortranText *text);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FortranText, fortran_text_free)

/* Where "subroutine" or "function" stands, if the statement begins such a procedure. */
const char *fortran_procedure_keyword(const char *text);

/* The statement that begins the procedure around this one, or else the file's first. */
uint32_t fortran_find_procedure(const FortranText *text, uint32_t index);

typedef enum {
    FORTRAN_NAMELIST,
    FORTRAN_RENAME, /* use m, other => name */
} FortranDeclaration;

/* Whether one is in force for the name at this line. A module's stay so to the end of the file. */
bool fortran_declares(const FortranText *text, uint32_t line, FortranDeclaration kind,
                      const char *name);

static inline const FortranStatement *statement_at(const FortranText *text, uint32_t index)
{
    return &g_array_index(text->statements, FortranStatement, index);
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
