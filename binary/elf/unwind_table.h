/* The bounds of functions according to .eh_frame, which stripping leaves in place. */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/elf/range_map.h"

RangeMap *unwind_table_read(Elf *elf);
