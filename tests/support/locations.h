/* Symbolizing files in unit tests, whose main() must dispatch SYMBOLIZER_ROLE. */
#pragma once

#include "binary/symbols/symbolizer.h"
#include "tests/support/toolchain.h"

/* The address of every instruction in .text, one on each line, in the file `addresses`. */
void list_instructions(const char *path);

/* A Location for each line of the file `addresses`. With a NULL `error`, it must succeed. */
GPtrArray *locate_listed(Symbolizer *symbolizer, const char *path, GError **error);

/* The same with a new symbolizer, whose debug folder is `debug`. */
GPtrArray *locate_afresh(const char *path, GError **error);

/* In the form of llvm-symbolizer. The caller frees it. */
char *location_text(const Location *location);

static inline const Frame *outermost_frame(const Location *location)
{
    return &g_array_index(location->frames, Frame, location->frames->len - 1);
}
