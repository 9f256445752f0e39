/* The hash by which marks know a function. The plugin's C++ includes this header. */
#pragma once

#include <stdint.h>

/*
 * `file` is "" unless the function may have namesakes. Its folder is left out, so that the tree may
 * move. Like GCC's own identifiers of call targets, the result is from 1 to INT32_MAX.
 */
uint32_t name_hash(const char *name, const char *file);
