/* An ELF file mapped for libelf. If it is cut short meanwhile the worker dies, and is replaced. */
#pragma once

#include <stdbool.h>

#include "binary/elf/elf_file.h"

/* NULL unless it is a 64-bit ELF file. `fd` stays the caller's, and may be closed. */
Elf *mapped_elf_open(int fd);

/* Takes the pages read so far out of our resident memory. Pointers into them stay good. */
void mapped_elf_release(Elf *elf);

/* Never NULL. */
const char *section_name(Elf *elf, const GElf_Shdr *header);

/* NULL unless the file holds the section's contents. */
Elf_Scn *section_named(Elf *elf, const char *name, GElf_Shdr *header);

/* Makes libelf give out these bytes, which stay the caller's, as the section's contents. */
void section_replace(Elf_Scn *section, const void *bytes, size_t size);
