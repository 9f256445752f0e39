/* Function and file names as users see them: valid UTF-8 of bounded length. The caller frees. */
#pragma once

#include <stdbool.h>

bool name_is_mangled(const char *symbol);

/* Demangled, without parameters and without a symbol version. */
char *name_of_function(const char *symbol);

/* Joined to the compilation directory, which may be NULL, and with `..` resolved. */
char *name_of_file(const char *directory, const char *file);

/* The linkage name of the function that the symbol is, or is a clone or a part of. */
char *name_of_original(const char *symbol);

/* Whether the symbol is code that the compiler split from a function. */
bool name_is_of_part(const char *symbol);

/* Whether it is one of the functions that Clang makes of a coroutine, to resume or to end it. */
bool name_is_of_coroutine_piece(const char *symbol);
