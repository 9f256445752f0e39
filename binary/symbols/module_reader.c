#include "binary/symbols/module_reader.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/index_table.h"
#include "binary/code/image.h"
#include "binary/dwarf/debug_info.h"
#include "binary/dwarf/debug_sections.h"
#include "binary/dwarf/function_map.h"
#include "binary/elf/mapped_elf.h"
#include "binary/elf/names.h"
#include "binary/elf/plt.h"
#include "binary/elf/unwind_table.h"
#include "binary/marks/block_mark.h"
#include "binary/marks/mark_tables.h"
#include "binary/probes/probe_index.h"

enum {
    CRC_CHUNK_BYTES = 8 << 20,
};

struct ModuleReader {
    Elf *elf, *debug, *alt; /* any may be NULL */
    bool with_dwarf;
    SplitOpener opener;
    WantedFile want;
    uint32_t debug_crc;
    GError *problem;

    bool indexed, opened_dwarf;
    DebugInfo *info;
    SymbolTable *symbols;
    Plt *plt;
    RangeMap *unwind_table; /* NULL until the symbols fail to cover an address */
    GHashTable *mapped;     /* the entries of the functions that have been mapped */
    ProbeIndex *probes;     /* NULL until it is needed */
    uint64_t last_listed, last_probed;
};

static void set_want(ModuleReader *reader, WantKind kind, const char *name, char *build_id)
{
    g_free(reader->want.name);
    g_free(reader->want.build_id);
    reader->want = (WantedFile){kind, g_utf8_make_valid(name ?: "", -1), build_id ?: g_strdup("")};
}

static Elf *file_with_dwarf(const ModuleReader *reader)
{
    Elf *elf = reader->debug ?: reader->elf;
    return reader->with_dwarf && debug_sections_present(elf) ? elf : NULL;
}

static void want_alt_file(ModuleReader *reader)
{
    GElf_Shdr header;
    Elf_Data *link =
        elf_rawdata(section_named(file_with_dwarf(reader), ".gnu_debugaltlink", &header), NULL);
    const uint8_t *start = link ? link->d_buf : NULL;
    const uint8_t *name_end = start ? memchr(start, '\0', link->d_size) : NULL;
    if (name_end)
        set_want(reader, WANT_ALT_FILE, (const char *)start,
                 build_id_text(name_end + 1, link->d_size - (name_end + 1 - start)));
    else
        set_want(reader, WANT_NOTHING, NULL, NULL);
}

char *debug_file_build_id(int fd)
{
    g_autoptr(Elf) elf = mapped_elf_open(fd);
    GElf_Shdr header;
    if (!debug_sections_present(elf) || section_named(elf, ".text", &header))
        return NULL;
    return elf_file_build_id(elf);
}

static bool describes_module(int fd, const Module *module)
{
    g_autofree char *debug_id = debug_file_build_id(fd);
    if (debug_id && debug_id[0] && strcmp(debug_id, module->build_id) == 0)
        return true;
    g_autoptr(Image) image = image_open(fcntl(fd, F_DUPFD_CLOEXEC, 0), "", NULL);
    return image && strcmp(image_module(image)->code_hash, module->code_hash) == 0;
}

static bool section_table_is_missing(Elf *elf)
{
    GElf_Ehdr header;
    return !gelf_getehdr(elf, &header) || (header.e_shnum > 1 && !elf_nextscn(elf, NULL));
}

ModuleReader *module_reader_new(int fd, const Module *module, bool with_dwarf, SplitOpener opener)
{
    ModuleReader *reader = g_new0(ModuleReader, 1);
    reader->with_dwarf = with_dwarf;
    reader->opener = opener;
    reader->mapped = g_hash_table_new(NULL, NULL);
    set_want(reader, WANT_NOTHING, NULL, NULL);
    if (module && !describes_module(fd, module)) {
        fail(&reader->problem, "the file has changed since it was sampled");
        return reader;
    }
    reader->elf = mapped_elf_open(fd);
    if (!reader->elf) {
        fail(&reader->problem, "the file cannot be mapped");
        return reader;
    }
    if (section_table_is_missing(reader->elf))
        fail(&reader->problem, "its section table is damaged");

    if (debug_sections_present(reader->elf))
        want_alt_file(reader);
    else
        set_want(reader, WANT_DEBUG_FILE, dwelf_elf_gnu_debuglink(reader->elf, &reader->debug_crc),
                 elf_file_build_id(reader->elf));
    return reader;
}

void module_reader_free(ModuleReader *reader)
{
    if (!reader)
        return;
    g_hash_table_unref(reader->mapped);
    probe_index_free(reader->probes);
    range_map_free(reader->unwind_table);
    plt_free(reader->plt);
    symbol_table_free(reader->symbols);
    debug_info_free(reader->info);
    g_clear_error(&reader->problem);
    g_free(reader->want.name);
    g_free(reader->want.build_id);
    elf_end(reader->alt);
    elf_end(reader->debug);
    elf_end(reader->elf);
    g_free(reader);
}

const WantedFile *module_reader_want(const ModuleReader *reader)
{
    return &reader->want;
}

static uint32_t crc_of(Elf *elf)
{
    size_t size = 0;
    const char *bytes = elf_rawfile(elf, &size);
    uint32_t crc = 0;
    for (size_t done = 0; done < size; done += CRC_CHUNK_BYTES) {
        crc = libdeflate_crc32(crc, bytes + done, MIN(CRC_CHUNK_BYTES, size - done));
        mapped_elf_release(elf);
    }
    return crc;
}

static bool is_wanted(const ModuleReader *reader, Elf *elf)
{
    if (reader->want.build_id[0] == '\0')
        return reader->want.kind == WANT_DEBUG_FILE && crc_of(elf) == reader->debug_crc;
    g_autofree char *build_id = elf_file_build_id(elf);
    return strcmp(build_id, reader->want.build_id) == 0;
}

void module_reader_offer(ModuleReader *reader, int fd)
{
    g_autoptr(Elf) elf = mapped_elf_open(fd);
    if (!elf || reader->indexed || !is_wanted(reader, elf))
        return;
    GElf_Shdr header;
    if (reader->want.kind == WANT_ALT_FILE) {
        reader->alt = g_steal_pointer(&elf);
        set_want(reader, WANT_NOTHING, NULL, NULL);
    } else if (debug_sections_present(elf) || section_named(elf, ".symtab", &header)) {
        reader->debug = g_steal_pointer(&elf);
        want_alt_file(reader);
    }
}

static void note_problem(ModuleReader *reader, const GError *error)
{
    reader->problem = reader->problem ?: g_error_copy(error);
}

static void build_indices(ModuleReader *reader)
{
    if (reader->indexed)
        return;
    reader->indexed = true;
    reader->symbols = symbol_table_new(reader->elf, SHT_SYMTAB)
                          ?: symbol_table_new(reader->debug, SHT_SYMTAB)
                          ?: symbol_table_new(reader->elf, SHT_DYNSYM);
    reader->plt = plt_new(reader->elf);
    mapped_elf_release(reader->elf);
}

static void open_debug_info(ModuleReader *reader)
{
    if (reader->opened_dwarf)
        return;
    reader->opened_dwarf = true;
    build_indices(reader);
    Elf *source = file_with_dwarf(reader);
    if (!source)
        return;
    if (reader->want.kind == WANT_ALT_FILE) {
        if (!reader->problem)
            fail(&reader->problem, "part of its debug information is in %s, which was not found",
                 reader->want.name);
        return;
    }
    g_autoptr(GError) error = NULL;
    reader->info = debug_info_new(source, reader->alt, reader->opener, &error);
    if (!reader->info && !reader->problem)
        fail(&reader->problem, "its debug information is damaged (%s)", error->message);
}

static Symbol function_without_dwarf(ModuleReader *reader, uint64_t address)
{
    Symbol symbol = {.name = ""};
    if (symbol_table_find(reader->symbols, address, &symbol))
        return symbol;
    if (!reader->unwind_table)
        reader->unwind_table = unwind_table_read(reader->elf);
    const AddressRange *range = range_map_find(reader->unwind_table, address);
    if (!range)
        return symbol;
    /* Hand-written code often has unwind rules, but a symbol of no size. */
    if (symbol_table_find(reader->symbols, range->start, &symbol) && symbol.size == 0)
        return symbol;
    return (Symbol){"", range->start, range->end - range->start};
}

static void find_frames(ModuleReader *reader, uint64_t address, GArray *frames, uint64_t *start)
{
    g_autoptr(GError) error = NULL;
    g_array_set_size(frames, 0);
    if (reader->info && !debug_info_find(reader->info, address, frames, start, &error))
        note_problem(reader, error);
    g_array_set_size(frames, MAX(frames->len, 1));

    SourceFrame *outermost = &g_array_index(frames, SourceFrame, frames->len - 1);
    Symbol symbol;
    if (!outermost->function) {
        symbol = function_without_dwarf(reader, address);
        outermost->function = symbol.name;
        *start = *start ?: symbol.start;
    } else if (!name_is_mangled(outermost->function) &&
               symbol_table_find(reader->symbols, *start, &symbol) &&
               name_is_mangled(symbol.name)) {
        /* gcc gives C++ functions with internal linkage only their bare name in DWARF. */
        outermost->function = symbol.name;
    }
}

/*
 * Tidying a name costs more than the look-up, and neighbouring addresses repeat their names. They
 * are known by their hashes, because libdw may be reopened and use their memory again.
 */
typedef struct {
    uint64_t hashes[2]; /* of the text and the directory */
    GRefString *name;
} KnownName;

typedef struct {
    IndexTable functions, files; /* KnownName */
} Names;

static uint64_t hash_text(const char *text)
{
    return text ? XXH3_64bits(text, strlen(text)) : 0;
}

static GRefString *remembered(IndexTable *known, const char *directory, const char *text,
                              char *(*tidy)(const char *directory, const char *text))
{
    KnownName wanted = {{hash_text(text), hash_text(directory)}, NULL};
    uint32_t index = index_table_find(known, &wanted, sizeof wanted.hashes);
    if (index == NO_INDEX) {
        g_autofree char *name = text ? tidy(directory, text) : NULL;
        wanted.name = g_ref_string_new(name ?: "");
        index = index_table_add(known, &wanted);
    }
    return g_array_index(known->records, KnownName, index).name;
}

static char *tidy_function(const char *directory G_GNUC_UNUSED, const char *symbol)
{
    return name_of_function(symbol);
}

static void forget_names(IndexTable *known)
{
    for (guint i = 0; i < known->records->len; i++)
        g_ref_string_release(g_array_index(known->records, KnownName, i).name);
    index_table_clear(known);
}

static void add_frames(Location *location, const GArray *frames, Names *names)
{
    size_t bytes = 0;
    for (size_t i = 0; i < frames->len; i++) {
        /* Past the limits, inlined calls are left out; the real function never is. */
        if (i + 1 == MAX_FRAMES || bytes > MAX_LOCATION_BYTES - 4 * MAX_NAME_BYTES)
            i = frames->len - 1;
        const SourceFrame *frame = &g_array_index(frames, SourceFrame, i);
        Frame named = {remembered(&names->functions, NULL, frame->function, tidy_function),
                       remembered(&names->files, frame->directory, frame->file, name_of_file),
                       frame->line, frame->column};
        bytes += g_ref_string_length(named.function) + g_ref_string_length(named.file);
        location_share_frame(location, named);
    }
}

static Location *locate(ModuleReader *reader, uint64_t address, GArray *frames, Names *names)
{
    Location *location = location_new(address);
    Symbol stub;
    if (plt_find(reader->plt, address, reader->symbols, &stub)) {
        g_autofree char *callee = name_of_function(stub.name);
        g_autofree char *name = callee[0] ? g_strconcat(callee, "@plt", NULL) : NULL;
        location_add_frame(location, name, NULL, 0, 0);
        location->function_start = stub.start;
    } else {
        find_frames(reader, address, frames, &location->function_start);
        add_frames(location, frames, names);
    }
    if (code_module(location->function_start) != 0)
        location->function_start = 0;
    return location;
}

static void release_pages(const ModuleReader *reader)
{
    mapped_elf_release(reader->elf);
    mapped_elf_release(reader->debug);
    mapped_elf_release(reader->alt);
}

void module_reader_locate(ModuleReader *reader, const uint64_t *addresses, size_t count,
                          GPtrArray *locations)
{
    open_debug_info(reader);
    g_autoptr(GArray) frames = g_array_new(FALSE, TRUE, sizeof(SourceFrame));
    Names names = {index_table_new(sizeof(KnownName), offsetof(KnownName, name)),
                   index_table_new(sizeof(KnownName), offsetof(KnownName, name))};
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(locations, locate(reader, addresses[i], frames, &names));
    forget_names(&names.functions);
    forget_names(&names.files);
    release_pages(reader);
}

void module_reader_map(ModuleReader *reader, const uint64_t *addresses, size_t count,
                       SourceMap *map)
{
    open_debug_info(reader);
    for (size_t i = 0; i < count; i++) {
        g_autoptr(GError) error = NULL;
        if (!function_map_add(map, reader->mapped, reader->info, reader->symbols, addresses[i],
                              &error))
            note_problem(reader, error);
    }
    release_pages(reader);
}

void module_reader_block_marks(ModuleReader *reader, const uint64_t *entries, size_t count,
                               GArray *marks)
{
    open_debug_info(reader);
    /* Opening it has also decompressed the section. */
    Elf *elf = reader->info ? file_with_dwarf(reader) : NULL;
    GElf_Shdr header;
    const Elf_Data *data = elf_rawdata(section_named(elf, BLOCK_MARK_SECTION, &header), NULL);
    if (data && data->d_buf)
        mark_tables_read(data->d_buf, data->d_size / sizeof(BlockMark), reader->symbols, entries,
                         count, marks);
    release_pages(reader);
}

/* Of the functions that hold the addresses, the entries that lie after `*last`. */
static GArray *further_entries(ModuleReader *reader, const uint64_t *addresses, size_t count,
                               uint64_t *last)
{
    build_indices(reader);
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    Symbol symbol;
    for (size_t i = 0; i < count; i++) {
        if (symbol_table_find(reader->symbols, addresses[i], &symbol) && symbol.start > *last) {
            *last = symbol.start;
            g_array_append_val(entries, symbol.start);
        }
    }
    return entries;
}

void module_reader_probes(ModuleReader *reader, const uint64_t *addresses, size_t count,
                          ProbeMap *map)
{
    g_autoptr(GArray) entries = further_entries(reader, addresses, count, &reader->last_probed);
    g_autoptr(GError) error = NULL;
    if (!reader->probes)
        reader->probes =
            probe_index_new(reader->elf, reader->debug, reader->symbols, reader->plt, &error);
    if (reader->probes)
        probe_index_read(reader->probes, (uint64_t *)entries->data, entries->len, map);
    else
        note_problem(reader, error);
    release_pages(reader);
}

void module_reader_llvm_blocks(ModuleReader *reader, const uint64_t *addresses, size_t count,
                               LlvmBlocks *map)
{
    g_autoptr(GArray) entries = further_entries(reader, addresses, count, &reader->last_listed);
    g_autoptr(GError) error = NULL;
    if (entries->len > 0 && !llvm_blocks_read(reader->elf, reader->symbols,
                                              (uint64_t *)entries->data, entries->len, map, &error))
        note_problem(reader, error);
    release_pages(reader);
}

const char *module_reader_problem(const ModuleReader *reader)
{
    return reader->problem ? reader->problem->message : "";
}

size_t module_reader_bytes(const ModuleReader *reader)
{
    return debug_info_bytes(reader->info) + symbol_table_bytes(reader->symbols) +
           range_map_bytes(reader->unwind_table);
}
