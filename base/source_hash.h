/* Apart from loop.h, because the GCC plugin is compiled without the headers of any library. */
#pragma once

#include <stddef.h>

/* XXH3 of the bytes, as 16 hex digits, interned. */
const char *loop_source_hash(const void *contents, size_t size);

/* The same of a file. One that cannot be read counts as empty. */
const char *source_hash_of_file(const char *path);
