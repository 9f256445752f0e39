/*
 * The functions that a C or C++ file seems to define, from its text alone. Macros can hide some, so
 * this is evidence of what a file is, and no proof.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Definitions Definitions;

/* NULL unless it is a regular file in one of those languages. */
Definitions *definitions_read(const char *path);
void definitions_free(Definitions *definitions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Definitions, definitions_free)

/* These take NULL for a file that defines nothing. */
bool definitions_have(const Definitions *definitions, const char *identifier);
/* Whether it is `main`, static or in an unnamed namespace, and so may have namesakes. */
bool definitions_have_local(const Definitions *definitions, const char *identifier);
bool definitions_have_same_text(const Definitions *first, const Definitions *second);

/* The identifiers of all that it defines or declares static, sorted. It keeps the strings. */
GPtrArray *definitions_list(const Definitions *definitions);

/* The word ahead of the parameters in the definition of a linkage name; "" for an operator. */
char *identifier_of(const char *name);
