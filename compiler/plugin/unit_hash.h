/* Tells apart source files of one name in different folders. Never 0. */
#pragma once

#include <stdint.h>

/* Of a path as a profile spells it, which is as text_printable() does. */
uint32_t unit_hash(const char *unit);

/* Of the path that a profile gives to this file of DWARF. */
uint32_t unit_hash_of_source(const char *directory, const char *file);
