/* Demangled function names, as people read and type them. The caller frees what these return. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* `ns::Box::get` for `int ns::Box<int>::get<2>(long) const [clone .cold]`. */
char *name_shorten(const char *name);

/*
 * Whether `typed` means the function: with or without its return type, outer scopes, template
 * arguments, parameters, and the suffix of a compiler's clone. Spaces do not matter.
 */
bool name_matches(const char *name, const char *typed);

/* Up to three of the NULL-ended `names` that look like `typed`, shortened and joined; or NULL. */
char *name_suggest(const char *const *names, const char *typed);
