#include "binary/dwarf/debug_sections.h"

#include <libdeflate.h>
#include <zstd.h>

#include "base/error.h"
#include "binary/elf/mapped_elf.h"
#include "binary/marks/block_mark.h"

#define MAX_INFLATED_BYTES (UINT64_C(1) << 30)

enum {
    COMPRESSION_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which glibc names from 2.37 */
};

static const char *const needed[] = {
    ".debug_abbrev",      ".debug_addr",     ".debug_info",      ".debug_line",
    ".debug_line_str",    ".debug_ranges",   ".debug_rnglists",  ".debug_str",
    ".debug_str_offsets", ".debug_cu_index", BLOCK_MARK_SECTION, NULL,
};

bool debug_sections_present(Elf *elf)
{
    GElf_Shdr header;
    return section_named(elf, ".debug_info", &header) ||
           section_named(elf, ".zdebug_info", &header);
}

static bool decompress(uint32_t method, const void *in, size_t in_size, void *out, size_t size)
{
    if (method == COMPRESSION_ZSTD)
        return ZSTD_decompress(out, size, in, in_size) == size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool done =
        inflater && method == ELFCOMPRESS_ZLIB &&
        libdeflate_zlib_decompress(inflater, in, in_size, out, size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return done;
}

static bool inflate_section(Elf_Scn *section, const char *name, GPtrArray *buffers, GError **error)
{
    GElf_Chdr header;
    Elf_Data *data = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL);
    if (!data || !raw || !gelf_getchdr(section, &header))
        return fail(error, "%s cannot be read", name);
    g_autofree void *bytes =
        header.ch_size <= MAX_INFLATED_BYTES ? g_try_malloc(header.ch_size) : NULL;
    if (!bytes)
        return fail(error, "%s is too large to inflate (the limit is 1 GiB)", name);
    if (!decompress(header.ch_type, (char *)raw->d_buf + sizeof header, raw->d_size - sizeof header,
                    bytes, header.ch_size))
        return fail(error, "%s cannot be inflated", name);

    section_replace(section, bytes, header.ch_size);
    g_ptr_array_add(buffers, g_bytes_new_take(g_steal_pointer(&bytes), header.ch_size));
    return true;
}

bool debug_sections_prepare(Elf *elf, GPtrArray *buffers, GError **error)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
            continue;
        const char *name = section_name(elf, &header);
        if (!g_str_has_prefix(name, ".debug_"))
            continue;
        g_autofree char *unsplit = g_strndup(name, strcspn(name + 1, ".") + 1);
        if (!g_strv_contains(needed, unsplit))
            header.sh_type = SHT_NOBITS;
        else if (!inflate_section(section, name, buffers, error))
            return false;
        header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
        gelf_update_shdr(section, &header);
        mapped_elf_release(elf);
    }
    return true;
}
