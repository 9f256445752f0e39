#include "binary/elf/elf_file.h"

#include <glib.h>
#include <string.h>

enum {
    MAX_NOTE_BYTES = 1 << 20,
    MAX_NOTE_SEGMENTS = 16,
};

char *build_id_text(const uint8_t *bytes, size_t size)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < size && size <= MAX_BUILD_ID_BYTES; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return g_string_free(text, FALSE);
}

static char *build_id_in(Elf_Data *notes)
{
    GElf_Nhdr note;
    size_t at = 0, name, value;
    while (notes && (at = gelf_getnote(notes, at, &note, &name, &value)) > 0) {
        const uint8_t *bytes = notes->d_buf;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(bytes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
            return build_id_text(bytes + value, note.n_descsz);
    }
    return NULL;
}

/* Segments come first, since a program runs whatever the state of its section table. */
char *elf_file_build_id(Elf *elf)
{
    char *id = NULL;
    GElf_Phdr segment;
    for (int i = 0, seen = 0; !id && seen < MAX_NOTE_SEGMENTS && gelf_getphdr(elf, i, &segment);
         i++)
        if (segment.p_type == PT_NOTE && segment.p_filesz <= MAX_NOTE_BYTES) {
            id = build_id_in(elf_getdata_rawchunk(elf, segment.p_offset, segment.p_filesz,
                                                  segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR));
            seen++;
        }

    GElf_Shdr header;
    for (Elf_Scn *section = NULL; !id && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE &&
            header.sh_size <= MAX_NOTE_BYTES)
            id = build_id_in(elf_getdata(section, NULL));
    return id ?: g_strdup("");
}
