/*
 * libdw joins a split unit to its skeleton only if it may open the file itself, and cannot read
 * packages. So it is shown a made-up file, whose sections are the unit's own parts of the real
 * ones, together with the parts of the skeleton's file that the unit refers to.
 */
#include "binary/dwarf/split_unit.h"

#include <string.h>

#include "base/error.h"
#include "base/fd.h"
#include "binary/dwarf/debug_scope.h"
#include "binary/dwarf/debug_sections.h"
#include "binary/elf/mapped_elf.h"

typedef enum {
    PART_INFO,
    PART_ABBREV,
    PART_STR_OFFSETS,
    PART_RNGLISTS,
    PART_STR,
    PART_ADDR, /* this and the next come from the skeleton's file */
    PART_RANGES,
    PART_COUNT,
} Part;

enum {
    NAME_BYTES = 24,
    RNGLISTS_HEADER_BYTES = 12,
    INDEX_HEADER_WORDS = 4,
    SECTION_COUNT = PART_COUNT + 2, /* with the null section and the names */
};

static const struct {
    char name[NAME_BYTES];
    uint32_t column; /* in a package's index, or 0 if units share the section */
} parts[PART_COUNT] = {
    [PART_INFO] = {".debug_info.dwo", DW_SECT_INFO},
    [PART_ABBREV] = {".debug_abbrev.dwo", DW_SECT_ABBREV},
    [PART_STR_OFFSETS] = {".debug_str_offsets.dwo", DW_SECT_STR_OFFSETS},
    [PART_RNGLISTS] = {".debug_rnglists.dwo", DW_SECT_RNGLISTS},
    [PART_STR] = {".debug_str.dwo", 0},
    [PART_ADDR] = {".debug_addr.dwo", 0},
    [PART_RANGES] = {".debug_ranges.dwo", 0},
};

typedef struct {
    const uint8_t *bytes;
    size_t size;
} Bytes;

typedef struct {
    Elf *elf;
    GPtrArray *buffers; /* GBytes: inflated sections */
} SplitFile;

struct SplitFiles {
    Elf *elf;
    SplitOpener opener;
    bool sought_package;
    SplitFile package;
};

struct SplitUnit {
    SplitFile own; /* unless it is in the package */
    Bytes contents[PART_COUNT];
    struct {
        Elf64_Ehdr header;
        Elf64_Shdr sections[SECTION_COUNT];
        char names[PART_COUNT + 1][NAME_BYTES];
    } image;
    Elf *elf;
    Dwarf *dwarf;
    Dwarf_Die die;
    Dwarf_Half version;
    Dwarf_Addr base; /* of its range lists: the skeleton's lowest address */
};

static void file_clear(SplitFile *file)
{
    g_clear_pointer(&file->elf, elf_end);
    g_clear_pointer(&file->buffers, g_ptr_array_unref);
}

static void file_open(SplitFile *file, SplitOpener opener, const char *path)
{
    AUTO_FD int fd = opener.open ? opener.open(opener.context, path) : -1;
    if (fd < 0)
        return;
    *file = (SplitFile){mapped_elf_open(fd),
                        g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};
    if (!debug_sections_prepare(file->elf, file->buffers, NULL))
        file_clear(file);
}

SplitFiles *split_files_new(Elf *elf, SplitOpener opener)
{
    SplitFiles *files = g_new(SplitFiles, 1);
    *files = (SplitFiles){.elf = elf, .opener = opener};
    return files;
}

void split_files_free(SplitFiles *files)
{
    if (!files)
        return;
    file_clear(&files->package);
    g_free(files);
}

/* gcc gives each type unit a section of its own, ahead of the compilation unit's. */
static Bytes last_section(Elf *elf, const char *name)
{
    Elf_Data *data = NULL;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && strcmp(section_name(elf, &header), name) == 0)
            data = elf_rawdata(section, NULL);
    return data && data->d_buf ? (Bytes){data->d_buf, data->d_size} : (Bytes){0};
}

static Bytes cut(Bytes whole, uint64_t offset, uint64_t size)
{
    if (offset >= whole.size)
        return (Bytes){0};
    return (Bytes){whole.bytes + offset, MIN(size, whole.size - offset)};
}

/* 0 beyond the end. */
static uint64_t word_at(Bytes whole, uint64_t index)
{
    uint32_t word = 0;
    if (index < whole.size / sizeof word)
        memcpy(&word, whole.bytes + index * sizeof word, sizeof word);
    return word;
}

/* The unit's row in a package's index, counted from 1, or 0. DWARF 5, section 7.3.5.3. */
static uint64_t row_of_unit(Bytes index, uint64_t id)
{
    uint64_t slots = MIN(word_at(index, 3), index.size), mask = slots - 1;
    uint64_t slot = id & mask;
    for (uint64_t tries = 0; tries < slots; tries++) {
        uint64_t row = word_at(index, INDEX_HEADER_WORDS + 2 * slots + slot);
        uint64_t at = INDEX_HEADER_WORDS + 2 * slot;
        if (row == 0 || (word_at(index, at) | word_at(index, at + 1) << 32) == id)
            return row;
        slot = (slot + ((id >> 32 & mask) | 1)) & mask;
    }
    return 0;
}

static Bytes contribution(Bytes whole, Bytes index, uint64_t row, uint32_t column_id)
{
    uint64_t columns = MIN(word_at(index, 1), DW_SECT_RNGLISTS), units = word_at(index, 2);
    uint64_t table = INDEX_HEADER_WORDS + 3 * word_at(index, 3);
    for (uint64_t column = 0; column < columns; column++)
        if (word_at(index, table + column) == column_id)
            return cut(whole, word_at(index, table + row * columns + column),
                       word_at(index, table + (units + row) * columns + column));
    return (Bytes){0};
}

static bool take_from_package(SplitUnit *unit, SplitFiles *files, uint64_t id)
{
    if (!files->sought_package)
        file_open(&files->package, files->opener, NULL);
    files->sought_package = true;
    Elf *package = files->package.elf;
    mapped_elf_release(package);
    Bytes index = last_section(package, ".debug_cu_index");
    uint64_t row = row_of_unit(index, id);
    for (Part part = 0; row && part < PART_ADDR; part++) {
        Bytes whole = last_section(package, parts[part].name);
        unit->contents[part] =
            parts[part].column ? contribution(whole, index, row, parts[part].column) : whole;
    }
    return row != 0;
}

static void take_from_own_file(SplitUnit *unit, SplitFiles *files, const char *path)
{
    file_open(&unit->own, files->opener, path);
    for (Part part = 0; part < PART_ADDR; part++)
        unit->contents[part] = last_section(unit->own.elf, parts[part].name);
}

static void take_from_skeleton(SplitUnit *unit, Elf *elf, Dwarf_Die *skeleton)
{
    Dwarf_Word addresses = number_attribute(skeleton, DW_AT_GNU_addr_base, 0);
    addresses = number_attribute(skeleton, DW_AT_addr_base, addresses);
    unit->contents[PART_ADDR] = cut(last_section(elf, ".debug_addr"), addresses, SIZE_MAX);
    unit->contents[PART_RANGES] =
        cut(last_section(elf, ".debug_ranges"),
            number_attribute(skeleton, DW_AT_GNU_ranges_base, 0), SIZE_MAX);
    dwarf_lowpc(skeleton, &unit->base);
}

/* Each section begins as one byte, and is then pointed at its contents. */
static Elf *make_up_file(SplitUnit *unit)
{
    __auto_type image = &unit->image;
    image->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_version = EV_CURRENT,
        .e_shoff = sizeof image->header,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = SECTION_COUNT,
        .e_shstrndx = SECTION_COUNT - 1,
    };
    image->sections[SECTION_COUNT - 1] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB,
        .sh_offset = sizeof image->header + sizeof image->sections,
        .sh_size = sizeof image->names,
    };
    for (Part part = 0; part < PART_COUNT; part++) {
        memcpy(image->names[part + 1], parts[part].name, NAME_BYTES);
        image->sections[part + 1] =
            (Elf64_Shdr){.sh_name = (part + 1) * NAME_BYTES, .sh_type = SHT_PROGBITS, .sh_size = 1};
    }
    Elf *elf = elf_memory((char *)image, sizeof *image);
    for (Part part = 0; part < PART_COUNT; part++)
        section_replace(elf_getscn(elf, part + 1), unit->contents[part].bytes,
                        unit->contents[part].size);
    return elf;
}

static bool find_die(SplitUnit *unit, uint64_t wanted_id)
{
    unit->elf = make_up_file(unit);
    unit->dwarf = dwarf_begin_elf(unit->elf, DWARF_C_READ, NULL);
    Dwarf_CU *cu = NULL;
    uint8_t type = 0;
    uint64_t id = 0;
    while (dwarf_get_units(unit->dwarf, cu, &cu, &unit->version, &type, &unit->die, NULL) == 0)
        if (type == DW_UT_split_compile &&
            dwarf_cu_info(cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0 && id == wanted_id)
            return true;
    return false;
}

SplitUnit *split_unit_open(SplitFiles *files, Dwarf_Die *skeleton, GError **error)
{
    const char *name = text_attribute(skeleton, DW_AT_dwo_name)
                           ?: text_attribute(skeleton, DW_AT_GNU_dwo_name)
                           ?: "";
    const char *folder = g_path_is_absolute(name) ? "" : text_attribute(skeleton, DW_AT_comp_dir);
    g_autofree char *path = g_build_filename(folder ?: "", name, NULL);
    uint64_t id = 0;
    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);

    SplitUnit *unit = g_new0(SplitUnit, 1);
    if (!take_from_package(unit, files, id))
        take_from_own_file(unit, files, path);
    take_from_skeleton(unit, files->elf, skeleton);
    if (find_die(unit, id))
        return unit;
    fail(error, "part of its debug information is in %s, which %s", path,
         unit->contents[PART_INFO].size ? "is of another build" : "was not found");
    split_unit_free(unit);
    return NULL;
}

void split_unit_free(SplitUnit *unit)
{
    if (!unit)
        return;
    dwarf_end(unit->dwarf);
    elf_end(unit->elf);
    file_clear(&unit->own);
    g_free(unit);
}

Dwarf_Die *split_unit_die(SplitUnit *unit)
{
    return &unit->die;
}

/* libdw would take a list's first base address from the skeleton, which it does not know. */
ptrdiff_t split_unit_ranges(const SplitUnit *unit, Dwarf_Die *die, ptrdiff_t at, Dwarf_Addr *base,
                            Dwarf_Addr *start, Dwarf_Addr *end)
{
    Dwarf_Attribute list;
    if (!unit || !dwarf_attr(die, DW_AT_ranges, &list))
        return dwarf_ranges(die, at, base, start, end);
    if (unit->version >= 5 && at == 0) {
        Dwarf_Word offset = 0;
        Bytes lists = cut(unit->contents[PART_RNGLISTS], RNGLISTS_HEADER_BYTES, SIZE_MAX);
        if (dwarf_formudata(&list, &offset) != 0)
            return -1;
        if (list.form == DW_FORM_rnglistx)
            offset = RNGLISTS_HEADER_BYTES + word_at(lists, offset);
        if (offset >= unit->contents[PART_RNGLISTS].size)
            return -1;
        at = (ptrdiff_t)offset;
        *base = unit->base;
    }
    at = dwarf_ranges(die, at, base, start, end);
    if (unit->version < 5 && *base == 0) {
        *start += unit->base;
        *end += unit->base;
    }
    return at;
}
