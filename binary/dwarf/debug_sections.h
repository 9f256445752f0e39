/*
 * Readies a file's DWARF sections for libdw, which would inflate them all, needed or not, at a
 * third of the speed, and which knows zstd only in its later versions.
 */
#pragma once

#include <stdbool.h>

#include "binary/elf/elf_file.h"

bool debug_sections_present(Elf *elf);

/* Call it once for a file. It appends GBytes to `buffers`, which must outlive `elf`'s use. */
bool debug_sections_prepare(Elf *elf, GPtrArray *buffers, GError **error);
