/* What the readers of code and of symbols both ask of an ELF file. */
#pragma once

#include <gelf.h>
#include <glib.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

enum {
    MAX_BUILD_ID_BYTES = 64,
};

/* Lower-case hex, or "". The caller frees it. */
char *elf_file_build_id(Elf *elf);
char *build_id_text(const uint8_t *bytes, size_t size);
