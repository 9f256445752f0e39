/* The entries of a unit that -gsplit-dwarf left in a .dwo file, or that dwp packed. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "binary/elf/elf_file.h"

/* Gets a descriptor of a .dwo file, or with NULL of the module's package. -1 if there is none. */
typedef struct {
    int (*open)(void *context, const char *path);
    void *context;
} SplitOpener;

typedef struct SplitFiles SplitFiles;
typedef struct SplitUnit SplitUnit;

/* `elf` holds the skeletons, and must outlive the result, which must outlive its units. */
SplitFiles *split_files_new(Elf *elf, SplitOpener opener);
void split_files_free(SplitFiles *files);

SplitUnit *split_unit_open(SplitFiles *files, Dwarf_Die *skeleton, GError **error);
void split_unit_free(SplitUnit *unit);
Dwarf_Die *split_unit_die(SplitUnit *unit);

/* As dwarf_ranges(), for an entry of the unit, or of an ordinary unit if that is NULL. */
ptrdiff_t split_unit_ranges(const SplitUnit *unit, Dwarf_Die *die, ptrdiff_t at, Dwarf_Addr *base,
                            Dwarf_Addr *start, Dwarf_Addr *end);
