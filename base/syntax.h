/* The language of a source file, as far as it changes how the text is read. */
#pragma once

#include <stdbool.h>

typedef enum {
    SYNTAX_C, /* and C++ */
    SYNTAX_FREE_FORTRAN,
    SYNTAX_FIXED_FORTRAN,
    SYNTAXES
} Syntax;

/* As in JSON. */
extern const char *const syntax_names[SYNTAXES];

/* What GCC takes a file of this name for by default. Only for where no compiler has told. */
Syntax source_syntax(const char *name);

/* Whether GCC or Clang compiles a file of this name as a unit of its own, unlike a header. */
bool source_is_compiled_alone(const char *name);
