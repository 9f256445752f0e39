/* Source positions from DWARF. */
#pragma once

#include <stdbool.h>

#include "binary/dwarf/split_unit.h"

typedef struct DebugInfo DebugInfo;

/* The strings last until the next look-up. NULL or 0 is not known. */
typedef struct {
    const char *function; /* mangled, where DWARF has that name */
    const char *directory, *file;
    uint32_t line, column;
} SourceFrame;

/* `alt` is the file that dwz shares between modules, or NULL. Both must outlive the result. */
DebugInfo *debug_info_new(Elf *elf, Elf *alt, SplitOpener opener, GError **error);
void debug_info_free(DebugInfo *info);

/* An estimate of the memory that it holds. */
size_t debug_info_bytes(const DebugInfo *info);

/*
 * Appends SourceFrame to `frames`, innermost first, and sets *function_start if DWARF knows it.
 * Fails when it meets damage, and from then on skips the damaged unit. Addresses in rising order
 * are quickest.
 */
bool debug_info_find(DebugInfo *info, uint64_t address, GArray *frames, uint64_t *function_start,
                     GError **error);
