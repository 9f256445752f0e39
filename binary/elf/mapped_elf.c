#include "binary/elf/mapped_elf.h"

#include <string.h>
#include <sys/mman.h>

Elf *mapped_elf_open(int fd)
{
    elf_version(EV_CURRENT);
    g_autoptr(Elf) elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    /* Once libelf may not use the descriptor, it has the raw file only if it has mapped it. */
    if (!elf || gelf_getclass(elf) != ELFCLASS64 || elf_cntl(elf, ELF_C_FDDONE) != 0 ||
        !elf_rawfile(elf, NULL))
        return NULL;
    return g_steal_pointer(&elf);
}

void mapped_elf_release(Elf *elf)
{
    size_t size = 0;
    char *start = elf ? elf_rawfile(elf, &size) : NULL;
    if (start)
        madvise(start, size, MADV_DONTNEED);
}

const char *section_name(Elf *elf, const GElf_Shdr *header)
{
    size_t names = 0;
    return elf_getshdrstrndx(elf, &names) == 0 ? elf_strptr(elf, names, header->sh_name) ?: "" : "";
}

Elf_Scn *section_named(Elf *elf, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            strcmp(section_name(elf, header), name) == 0)
            return section;
    return NULL;
}

void section_replace(Elf_Scn *section, const void *bytes, size_t size)
{
    Elf_Data *data = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL);
    if (!data || !raw)
        return;
    data->d_buf = raw->d_buf = (void *)bytes;
    data->d_size = raw->d_size = size;
    data->d_type = raw->d_type = ELF_T_BYTE;
}
