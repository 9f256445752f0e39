/* perf script prints no mappings unless it is asked to, so they may have to be inferred. */
#pragma once

#include "collector/import/binaries.h"
#include "collector/import/reader.h"

/*
 * As read_script_text(), but holds back the first stacks until a mapping comes. If none does, it
 * makes up mappings, wherever the held branches fit the binaries that the user named.
 */
bool read_script_text_inferring_mappings(Input *input, Binaries *binaries, Reading *reading,
                                         GError **error);
