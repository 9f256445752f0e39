/* Function and file names as users see them: valid UTF-8 of bounded length. The caller frees. */
#pragma once

#include <stdbool.h>

enum {
    MAX_NAME_BYTES = 1024,
    MAX_LINKAGE_NAME_BYTES = 64 << 10,
};

bool name_is_mangled(const char *symbol);

/* Demangled, without parameters and without a symbol version. */
char *name_of_function(const char *symbol);

/* Joined to the compilation directory, which may be NULL, and with `..` resolved. */
char *name_of_file(const char *directory, const char *file);

/* The linkage name of the function that the symbol is, or is a clone or a part of. */
char *name_of_original(const char *symbol);

/* The digit after the C or D in the name of a constructor or a destructor. */
typedef enum {
    VARIANT_NONE = 0,
    VARIANT_COMPLETE = '1',
    VARIANT_BASE = '2',
    VARIANT_UNIFIED = '4', /* GCC's name for the source that the others are made of */
} Variant;

/* VARIANT_NONE for any other function, such as a destructor that also deletes. */
Variant variant_of_name(const char *symbol);

/* The name of that variant of the same constructor or destructor, or NULL. */
char *name_of_variant(const char *symbol, Variant variant);

/* Whether the symbol is code that the compiler split from a function. */
bool name_is_of_part(const char *symbol);

/* Whether it is one of the functions that Clang makes of a coroutine, to resume or to end it. */
bool name_is_of_coroutine_piece(const char *symbol);
