/*
 * From Clang 16 a record has no address, only the hash of its symbol's name. Static functions may
 * share that name. Records and symbols are then usually in the same order, but linkers do not
 * promise it, so a record must also fit: its probes lie in the symbol, and its calls are calls.
 */
#include "binary/probes/probe_index.h"

#include "base/error.h"
#include "base/sorted.h"
#include "binary/code/flow.h"
#include "binary/elf/mapped_elf.h"
#include "binary/elf/names.h"

enum {
    MD5_BYTES = 16,
    MAX_NAMESAKES_TRIED = 64,
};

typedef struct {
    uint64_t guid, start, size;
    bool is_taken;
} HashedSymbol;

typedef struct {
    uint64_t entry;
    ProbeCursor cursor;
} PlacedRecord;

struct ProbeIndex {
    Elf *elf;
    SymbolTable *symbols;
    Plt *plt;
    GArray *descriptors; /* ProbeDescriptor, by GUID */
    GArray *records;     /* PlacedRecord, by entry */
};

static uint64_t guid_of(const char *name)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    g_checksum_update(checksum, (const guchar *)name, -1);
    uint64_t digest[MD5_BYTES / sizeof(uint64_t)];
    g_checksum_get_digest(checksum, (guint8 *)digest, &(gsize){sizeof digest});
    return digest[0];
}

static int by_guid_and_start(const void *left, const void *right)
{
    const HashedSymbol *a = left, *b = right;
    return COMPARE(a->guid, b->guid) ?: COMPARE(a->start, b->start);
}

static GArray *hash_symbols(const SymbolTable *table)
{
    GArray *hashed = g_array_new(FALSE, FALSE, sizeof(HashedSymbol));
    Symbol symbol;
    for (uint32_t at = 0; symbol_table_next(table, &at, &symbol);)
        g_array_append_vals(
            hashed, &(HashedSymbol){guid_of(symbol.name), symbol.start, symbol.size, false}, 1);
    g_array_sort(hashed, by_guid_and_start);
    return hashed;
}

/* Fails if the file lacks the code, as a separate debug file does. */
static bool read_flow(Elf *elf, uint64_t address, Flow *flow)
{
    size_t file_size = 0;
    const uint8_t *file = (const uint8_t *)elf_rawfile(elf, &file_size);
    GElf_Phdr segment;
    for (int i = 0; file && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t within = address - segment.p_vaddr, offset = segment.p_offset + within;
        if (segment.p_type == PT_LOAD && within < segment.p_filesz && offset < file_size) {
            *flow = flow_decode(file + offset, file_size - offset);
            return true;
        }
    }
    return false;
}

static bool fits(Elf *elf, const GArray *probes, const HashedSymbol *symbol)
{
    for (guint i = 0; i < probes->len; i++) {
        const Probe *probe = &g_array_index(probes, Probe, i);
        Flow flow;
        if (probe->address > symbol->size ||
            (probe->kind != PROBE_OF_BLOCK &&
             read_flow(elf, symbol->start + probe->address, &flow) && flow.class != FLOW_BRANCH))
            return false;
    }
    return true;
}

/* The symbol that the record counts from, or NULL if the linker dropped it. */
static const HashedSymbol *take_symbol(Elf *elf, GArray *hashed, uint64_t guid,
                                       const GArray *probes)
{
    HashedSymbol *all = (HashedSymbol *)hashed->data;
    guint first = first_at_least(hashed, offsetof(HashedSymbol, guid), guid), tried = 0;
    bool is_alone = first + 1 >= hashed->len || all[first + 1].guid != guid;
    for (guint i = first; i < hashed->len && all[i].guid == guid && tried < MAX_NAMESAKES_TRIED;
         i++) {
        tried += !all[i].is_taken;
        if (!all[i].is_taken && (is_alone || fits(elf, probes, &all[i]))) {
            all[i].is_taken = true;
            return &all[i];
        }
    }
    return NULL;
}

static bool place_records(ProbeIndex *index, ByteReader section)
{
    g_autoptr(GArray) hashed = hash_symbols(index->symbols);
    for (ProbeCursor cursor = {.bytes = section}; bytes_left(&cursor.bytes) > 0;) {
        cursor.address = cursor.has_addresses ? cursor.address : 0;
        PlacedRecord record = {.cursor = cursor};
        g_auto(ProbeMap) map = probe_map_new();
        if (!probe_record_parse(&cursor, &map))
            return false;
        uint64_t within = cursor.address;
        if (!cursor.has_addresses) {
            const HashedSymbol *found = take_symbol(index->elf, hashed, cursor.symbol, map.probes);
            within = record.cursor.address = found ? found->start : 0;
        }
        Symbol owner;
        if (within && symbol_table_find(index->symbols, within, &owner)) {
            record.entry = owner.start;
            g_array_append_val(index->records, record);
        }
    }
    g_array_sort(index->records, by_first_address);
    return true;
}

static ByteReader contents_of(Elf *elf, Elf *debug, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = section_named(elf, name, &header) ?: section_named(debug, name, &header);
    const Elf_Data *data = elf_rawdata(section, NULL);
    return data && data->d_buf ? bytes_reader(data->d_buf, data->d_size) : bytes_reader(NULL, 0);
}

ProbeIndex *probe_index_new(Elf *elf, Elf *debug, SymbolTable *symbols, Plt *plt, GError **error)
{
    ProbeIndex *index = g_new(ProbeIndex, 1);
    *index = (ProbeIndex){elf, symbols, plt, g_array_new(FALSE, FALSE, sizeof(ProbeDescriptor)),
                          g_array_new(FALSE, FALSE, sizeof(PlacedRecord))};
    ByteReader records = contents_of(elf, debug, ".pseudo_probe");
    if (bytes_left(&records) == 0)
        return index;
    if (!probe_descriptors_parse(contents_of(elf, debug, ".pseudo_probe_desc"),
                                 index->descriptors) ||
        !place_records(index, records)) {
        probe_index_free(index);
        fail(error, "its pseudo-probes are damaged, or of a Clang that is too new; update "
                    "pathprof, or build with -fno-pseudo-probe-for-profiling");
        return NULL;
    }
    g_array_sort(index->descriptors, by_first_address);
    return index;
}

void probe_index_free(ProbeIndex *index)
{
    if (!index)
        return;
    g_array_unref(index->descriptors);
    g_array_unref(index->records);
    g_free(index);
}

/* Takes the name. */
static uint32_t add_name(ProbeMap *map, GHashTable *indices, char *name)
{
    g_autofree char *taken = name;
    g_autofree char *valid = g_utf8_make_valid(taken, -1);
    uint32_t found = GPOINTER_TO_UINT(g_hash_table_lookup(indices, valid));
    if (found || !*valid)
        return found;
    g_hash_table_insert(indices, valid, GUINT_TO_POINTER(map->names->len));
    g_ptr_array_add(map->names, g_steal_pointer(&valid));
    return map->names->len - 1;
}

static void describe(const ProbeIndex *index, ProbeScope *scope, ProbeMap *map, GHashTable *indices)
{
    guint at = first_at_least(index->descriptors, offsetof(ProbeDescriptor, guid), scope->guid);
    const ProbeDescriptor *all = (const ProbeDescriptor *)index->descriptors->data;
    if (at == index->descriptors->len || all[at].guid != scope->guid)
        return;
    scope->checksum = all[at].checksum;
    size_t length = MIN(bytes_left(&all[at].name), MAX_LINKAGE_NAME_BYTES);
    scope->name = add_name(map, indices, g_strndup((const char *)all[at].name.at, length));
}

/* Clang matches a changed function by its calls, so those that never ran need their names too. */
static const char *callee_at(const ProbeIndex *index, uint64_t address)
{
    Flow flow;
    if (!read_flow(index->elf, address, &flow) || flow.class != FLOW_BRANCH ||
        !flow_is_direct(flow))
        return "";
    uint64_t target = address + flow.length + flow.displacement;
    Symbol symbol;
    bool is_found = plt_find(index->plt, target, index->symbols, &symbol) ||
                    (symbol_table_find(index->symbols, target, &symbol) && symbol.start == target);
    return is_found ? symbol.name : "";
}

static void read_record(const ProbeIndex *index, PlacedRecord record, ProbeMap *map,
                        GHashTable *indices)
{
    guint first_scope = map->scopes->len, first_probe = map->probes->len;
    probe_record_parse(&record.cursor, map);
    for (guint i = first_scope; i < map->scopes->len; i++) {
        ProbeScope *scope = &g_array_index(map->scopes, ProbeScope, i);
        scope->entry = record.entry;
        describe(index, scope, map, indices);
    }
    for (guint i = first_probe; i < map->probes->len; i++) {
        Probe *probe = &g_array_index(map->probes, Probe, i);
        if (probe->kind != PROBE_OF_BLOCK)
            probe->callee =
                add_name(map, indices, name_of_original(callee_at(index, probe->address)));
    }
}

void probe_index_read(ProbeIndex *index, const uint64_t *entries, size_t count, ProbeMap *map)
{
    g_autoptr(GHashTable) indices = g_hash_table_new(g_str_hash, g_str_equal);
    const PlacedRecord *records = (const PlacedRecord *)index->records->data;
    for (size_t i = 0; i < count; i++)
        for (guint at = first_at_least(index->records, offsetof(PlacedRecord, entry), entries[i]);
             at < index->records->len && records[at].entry == entries[i]; at++)
            read_record(index, records[at], map, indices);
}
