/* libdw finds the entries, but leaves their addresses encoded. */
#include "binary/elf/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "binary/elf/mapped_elf.h"

/* Producers put R last of the letters that have data, so its one byte ends the data. */
static uint8_t address_encoding(const Dwarf_CIE *cie)
{
    const char *letter = strchr(cie->augmentation, 'R');
    if (!letter)
        return DW_EH_PE_absptr;
    if (strpbrk(letter, "PL") || cie->augmentation_data_size == 0)
        return DW_EH_PE_omit;
    return cie->augmentation_data[cie->augmentation_data_size - 1];
}

static void add_function(RangeMap *map, const Dwarf_FDE *fde, uint8_t encoding,
                         uint64_t field_address)
{
    uint8_t format = encoding & 0x0f, base = encoding & 0xf0;
    bool narrow = format == DW_EH_PE_sdata4 || format == DW_EH_PE_udata4;
    bool wide = format == DW_EH_PE_sdata8 || format == DW_EH_PE_udata8 || format == DW_EH_PE_absptr;
    ptrdiff_t width = narrow ? 4 : 8;
    if (!(narrow || wide) || (base != DW_EH_PE_absptr && base != DW_EH_PE_pcrel) ||
        fde->end - fde->start < 2 * width)
        return;

    uint64_t start = 0, size = 0;
    memcpy(&start, fde->start, width);
    memcpy(&size, fde->start + width, width);
    if (format == DW_EH_PE_sdata4)
        start = (int32_t)start;
    if (base == DW_EH_PE_pcrel)
        start += field_address;
    range_map_add(map, start, start + size, map->len);
}

RangeMap *unwind_table_read(Elf *elf)
{
    RangeMap *map = range_map_new();
    GElf_Shdr header;
    Elf_Data *data = elf_rawdata(section_named(elf, ".eh_frame", &header), NULL);
    const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
    if (!data || !data->d_buf || !ident)
        return map;

    g_autoptr(GHashTable) encodings = g_hash_table_new(NULL, NULL); /* by the offset of the CIE */
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next = 0; dwarf_next_cfi(ident, data, true, at, &next, &entry) == 0;
         at = next) {
        void *encoding = NULL;
        if (dwarf_cfi_cie_p(&entry))
            g_hash_table_insert(encodings, GSIZE_TO_POINTER(at),
                                GUINT_TO_POINTER(address_encoding(&entry.cie)));
        else if (g_hash_table_lookup_extended(encodings, GSIZE_TO_POINTER(entry.fde.CIE_pointer),
                                              NULL, &encoding))
            add_function(map, &entry.fde, GPOINTER_TO_UINT(encoding),
                         header.sh_addr + (entry.fde.start - (const uint8_t *)data->d_buf));
    }
    range_map_seal(map);
    return map;
}
