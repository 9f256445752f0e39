/*
 * Three indices lead to an address: units, then a unit's functions, then a function's inlined
 * calls. Each is built when first needed, so code that was never sampled is never read. libdw
 * frees nothing until it is closed, so it is closed and opened again when it has grown too large.
 */
#include "binary/dwarf/debug_info.h"

#include "base/error.h"
#include "binary/dwarf/debug_scope.h"
#include "binary/dwarf/debug_sections.h"
#include "binary/elf/mapped_elf.h"
#include "binary/elf/names.h"

enum {
    CACHE_BYTES = 16 << 20,
    BYTES_PER_UNIT = 16384, /* its abbreviations */
    BYTES_PER_SPLIT_UNIT = 256 << 10,
    UNITS_BETWEEN_RELEASES = 16,
};

typedef enum {
    SEEK_OUTER_FUNCTIONS,
    SEEK_ALL_FUNCTIONS,
    SEEK_INLINED_CALLS,
} Seek;

struct DebugInfo {
    Elf *elf, *alt_elf;
    GPtrArray *buffers;  /* GBytes: inflated sections */
    uint64_t code_start; /* linkers move the debug information of dropped code below this */
    Dwarf *dwarf, *alt;
    ScopeIndex units;
    GHashTable *line_tables;   /* by the `addr` of their unit's entry */
    RangeMap *shared_code;     /* that several sequences cover, to indices of `unit_offsets` */
    GArray *unit_offsets;      /* Dwarf_Off; both are NULL until needed */
    GHashTable *sharing_units; /* from such an index to a Scope */
    SplitFiles *split_files;
    const SplitUnit *split; /* of the unit that is being read, or NULL */
    size_t cached_bytes;
    unsigned units_touched;
    const char *damage; /* libdw's first complaint since the last look-up */
};

static void index_clear(ScopeIndex *index)
{
    g_clear_pointer(&index->scopes, g_ptr_array_unref);
    g_clear_pointer(&index->ranges, range_map_free);
}

static void scope_free(void *data)
{
    Scope *scope = data;
    index_clear(&scope->inner);
    g_clear_pointer(&scope->definitions, g_hash_table_unref);
    split_unit_free(scope->split);
    g_free(scope);
}

static void index_reset(ScopeIndex *index)
{
    index_clear(index);
    *index = (ScopeIndex){g_ptr_array_new_with_free_func(scope_free), range_map_new()};
}

static Scope *index_find(const ScopeIndex *index, uint64_t address)
{
    const AddressRange *range = range_map_find(index->ranges, address);
    return range ? index->scopes->pdata[range->value] : NULL;
}

static void note_damage(DebugInfo *info)
{
    info->damage = info->damage ?: dwarf_errmsg(-1);
}

/* Returns NULL if the entry has no code. */
static Scope *index_add(DebugInfo *info, ScopeIndex *index, Dwarf_Die *die)
{
    Dwarf_Addr base = 0, start = 0, end = 0, entry = 0;
    ptrdiff_t at = 0;
    while ((at = split_unit_ranges(info->split, die, at, &base, &start, &end)) > 0) {
        if (start >= info->code_start && start < end) {
            /* Compilers list a function's main part before its cold one. */
            entry = entry ?: start;
            range_map_add(index->ranges, start, end, index->scopes->len);
            info->cached_bytes += sizeof(AddressRange);
        }
    }
    if (at < 0)
        note_damage(info);
    if (!entry)
        return NULL;
    Scope *scope = g_new(Scope, 1);
    *scope = (Scope){.die = *die, .entry = entry};
    g_ptr_array_add(index->scopes, scope);
    info->cached_bytes += sizeof *scope;
    return scope;
}

static bool worth_entering(Seek seek, int tag)
{
    if (seek == SEEK_INLINED_CALLS)
        return tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
               tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
    return seek == SEEK_ALL_FUNCTIONS || tag == DW_TAG_namespace || tag == DW_TAG_module;
}

static void collect(DebugInfo *info, Scope *owner, Seek seek, Dwarf_Die *parent,
                    const Scope *caller, int depth)
{
    int wanted = seek == SEEK_INLINED_CALLS ? DW_TAG_inlined_subroutine : DW_TAG_subprogram;
    Dwarf_Die die;
    int result = dwarf_child(parent, &die);
    for (; result == 0; result = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        Scope *scope = tag == wanted ? index_add(info, &owner->inner, &die) : NULL;
        if (scope && seek == SEEK_INLINED_CALLS)
            scope->caller = caller;
        if (depth < MAX_NESTING && worth_entering(seek, tag))
            collect(info, owner, seek, &die, scope ?: caller, depth + 1);
    }
    if (result < 0)
        note_damage(info);
}

static void build_index(DebugInfo *info, Scope *scope, Seek seek)
{
    index_reset(&scope->inner);
    collect(info, scope, seek, scope->split ? split_unit_die(scope->split) : &scope->die, scope, 0);
    range_map_seal(scope->inner.ranges);
}

static void touch_unit(DebugInfo *info)
{
    if (++info->units_touched % UNITS_BETWEEN_RELEASES == 0)
        mapped_elf_release(info->elf);
}

static void close_dwarf(DebugInfo *info)
{
    info->split = NULL;
    index_clear(&info->units);
    g_hash_table_remove_all(info->line_tables);
    g_hash_table_remove_all(info->sharing_units);
    g_clear_pointer(&info->dwarf, dwarf_end);
    g_clear_pointer(&info->alt, dwarf_end);
}

/* Units are asked for their own ranges, because clang writes no .debug_aranges. */
static void open_dwarf(DebugInfo *info)
{
    close_dwarf(info);
    index_reset(&info->units);
    info->dwarf = dwarf_begin_elf(info->elf, DWARF_C_READ, NULL);
    if (!info->dwarf) {
        note_damage(info);
        return;
    }
    info->alt = info->alt_elf ? dwarf_begin_elf(info->alt_elf, DWARF_C_READ, NULL) : NULL;
    if (info->alt)
        dwarf_setalt(info->dwarf, info->alt);

    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    uint8_t type = 0;
    int result = 0;
    while ((result = dwarf_get_units(info->dwarf, unit, &unit, NULL, &type, &die, NULL)) == 0) {
        if (!die.addr || dwarf_tag(&die) == DW_TAG_invalid)
            info->damage = "a unit cannot be decoded";
        else if (type == DW_UT_compile || type == DW_UT_skeleton)
            index_add(info, &info->units, &die);
        touch_unit(info);
    }
    if (result < 0)
        note_damage(info);
    else if (!unit)
        info->damage = "no unit can be read";
    range_map_seal(info->units.ranges);
    info->cached_bytes = 0;
}

static uint64_t find_code_start(Elf *elf)
{
    uint64_t start = UINT64_MAX;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            start = MIN(start, header.sh_addr);
    return start;
}

DebugInfo *debug_info_new(Elf *elf, Elf *alt, SplitOpener opener, GError **error)
{
    DebugInfo *info = g_new0(DebugInfo, 1);
    info->elf = elf;
    info->alt_elf = alt;
    info->buffers = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    info->line_tables = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)line_table_free);
    info->sharing_units = g_hash_table_new_full(NULL, NULL, NULL, scope_free);
    info->split_files = split_files_new(elf, opener);
    info->code_start = find_code_start(elf);
    if (!debug_sections_prepare(elf, info->buffers, error) ||
        !debug_sections_prepare(alt, info->buffers, error)) {
        debug_info_free(info);
        return NULL;
    }
    open_dwarf(info);
    return info;
}

void debug_info_free(DebugInfo *info)
{
    if (!info)
        return;
    close_dwarf(info);
    g_hash_table_unref(info->line_tables);
    g_hash_table_unref(info->sharing_units);
    range_map_free(info->shared_code);
    g_clear_pointer(&info->unit_offsets, g_array_unref);
    split_files_free(info->split_files);
    g_ptr_array_unref(info->buffers);
    g_free(info);
}

size_t debug_info_bytes(const DebugInfo *info)
{
    if (!info)
        return 0;
    size_t bytes = info->cached_bytes + info->units.scopes->len * (size_t)BYTES_PER_UNIT / 4;
    for (size_t i = 0; i < info->buffers->len; i++)
        bytes += g_bytes_get_size(info->buffers->pdata[i]);
    return bytes;
}

/* libdw has inflated a section of the old compressed kind. */
static ByteReader debug_section(Elf *elf, const char *suffix)
{
    GElf_Shdr header;
    g_autofree char *plain = g_strconcat(".debug_", suffix, NULL);
    g_autofree char *compressed = g_strconcat(".zdebug_", suffix, NULL);
    const Elf_Data *data = elf_getdata(
        section_named(elf, plain, &header) ?: section_named(elf, compressed, &header), NULL);
    return data && data->d_buf ? bytes_reader(data->d_buf, data->d_size) : (ByteReader){0};
}

static LineTable *read_lines(const DebugInfo *info, Dwarf_Die *unit)
{
    Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(unit->cu));
    LineSections sections = {debug_section(elf, "line"), debug_section(elf, "line_str"),
                             debug_section(elf, "str")};
    return line_table_read(sections, number_attribute(unit, DW_AT_stmt_list, UINT64_MAX),
                           info->code_start);
}

const LineTable *debug_info_lines(DebugInfo *info, Dwarf_Die *unit)
{
    LineTable *table = NULL;
    if (g_hash_table_lookup_extended(info->line_tables, unit->addr, NULL, (void **)&table))
        return table;
    table = read_lines(info, unit);
    g_hash_table_insert(info->line_tables, unit->addr, table);
    info->cached_bytes += table ? line_table_bytes(table) : 0;
    return table;
}

static void open_split_part(DebugInfo *info, Scope *unit, GError **error)
{
    uint8_t type = 0;
    dwarf_cu_info(unit->die.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
    if (type == DW_UT_skeleton) {
        unit->split = split_unit_open(info->split_files, &unit->die, error);
        info->cached_bytes += BYTES_PER_SPLIT_UNIT;
    }
}

static void find_shared_code(DebugInfo *info)
{
    g_autoptr(GArray) all = range_map_new();
    info->unit_offsets = g_array_new(FALSE, FALSE, sizeof(Dwarf_Off));
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    uint8_t type = 0;
    while (dwarf_get_units(info->dwarf, unit, &unit, NULL, &type, &die, NULL) == 0) {
        bool has_code = die.addr && (type == DW_UT_compile || type == DW_UT_skeleton);
        g_autoptr(LineTable) table = has_code ? read_lines(info, &die) : NULL;
        const RangeMap *sequences = table ? line_table_sequences(table) : NULL;
        for (guint i = 0; sequences && i < sequences->len; i++) {
            AddressRange range = g_array_index(sequences, AddressRange, i);
            range.value = info->unit_offsets->len;
            g_array_append_val(all, range);
        }
        if (sequences)
            g_array_append_vals(info->unit_offsets, &(Dwarf_Off){dwarf_dieoffset(&die)}, 1);
        touch_unit(info);
    }
    range_map_seal(all);
    info->shared_code = range_map_new();
    const AddressRange *ranges = (const AddressRange *)all->data;
    for (guint i = 0; i < all->len; i++)
        if (range_map_duplicate(all, &ranges[i]) ||
            (i + 1 < all->len && range_map_duplicate(all, &ranges[i + 1])))
            g_array_append_vals(info->shared_code, &ranges[i], 1);
    range_map_seal(info->shared_code);
}

GPtrArray *debug_info_units_sharing(DebugInfo *info, Scope *unit, uint64_t address, guint most)
{
    if (!info->shared_code)
        find_shared_code(info);
    GPtrArray *units = g_ptr_array_new();
    const AddressRange *range = range_map_find(info->shared_code, address);
    if (range)
        g_ptr_array_add(units, unit);
    for (; range && units->len <= most; range = range_map_duplicate(info->shared_code, range)) {
        void *key = GUINT_TO_POINTER(range->value);
        Scope *other = g_hash_table_lookup(info->sharing_units, key);
        Dwarf_Die die;
        if (!dwarf_offdie(info->dwarf, g_array_index(info->unit_offsets, Dwarf_Off, range->value),
                          &die) ||
            die.addr == unit->die.addr || (other && other == units->pdata[units->len - 1]))
            continue;
        if (!other) {
            other = g_memdup2(&(Scope){.die = die}, sizeof *other);
            open_split_part(info, other, NULL);
            g_hash_table_insert(info->sharing_units, key, other);
            info->cached_bytes += BYTES_PER_UNIT;
        }
        g_ptr_array_add(units, other);
    }
    return units;
}

/* Without its split part, a unit still has its lines. */
static void read_unit(DebugInfo *info, Scope *unit, GError **error)
{
    open_split_part(info, unit, error);
    info->split = unit->split;
    if (dwarf_hasattr(&unit->die, DW_AT_stmt_list) && !debug_info_lines(info, &unit->die))
        info->damage = info->damage ?: "invalid .debug_line section";
    info->cached_bytes += BYTES_PER_UNIT;
    build_index(info, unit, SEEK_OUTER_FUNCTIONS);
    touch_unit(info);
}

static Scope *function_at(DebugInfo *info, Scope *unit, uint64_t address)
{
    /* An assembler describes every alias as a function; the symbol table picks the best. */
    if (dwarf_srclang(&unit->die) == DW_LANG_Mips_Assembler)
        return NULL;
    if (!index_find(&unit->inner, address) && !unit->searched_deeply) {
        unit->searched_deeply = true;
        build_index(info, unit, SEEK_ALL_FUNCTIONS);
    }
    Scope *function = index_find(&unit->inner, address);
    if (function && !function->inner.scopes)
        build_index(info, function, SEEK_INLINED_CALLS);
    return function;
}

/* A C function's linkage name is an internal alias, such as __GI_memcpy. */
static const char *function_name(Dwarf_Die die)
{
    const char *linkage = linkage_name(&die);
    if (linkage && name_is_mangled(linkage))
        return linkage;
    return text_attribute(&die, DW_AT_name) ?: linkage;
}

static void move_to_line(SourceFrame *frame, const LineTable *lines, Scope *function,
                         uint64_t address)
{
    uint32_t decl_line = function ? number_attribute(&function->die, DW_AT_decl_line, 0) : 0;
    const LineRow *row = line_table_find(lines, address, decl_line);
    if (!row)
        return;
    frame->file = line_table_file(lines, row->file);
    frame->line = row->line;
    frame->column = row->column;
}

static void move_to_call(SourceFrame *frame, const LineTable *lines, Dwarf_Die call)
{
    frame->file = line_table_file(lines, number_attribute(&call, DW_AT_call_file, SIZE_MAX));
    frame->line = number_attribute(&call, DW_AT_call_line, 0);
    frame->column = number_attribute(&call, DW_AT_call_column, 0);
}

static void append_frames(DebugInfo *info, Scope *unit, Scope *function, uint64_t address,
                          GArray *frames, uint64_t *function_start)
{
    SourceFrame frame = {.directory = text_attribute(&unit->die, DW_AT_comp_dir)};
    const LineTable *lines = debug_info_lines(info, &unit->die);
    move_to_line(&frame, lines, function, address);
    if (function) {
        const Scope *scope = index_find(&function->inner, address) ?: function;
        for (; scope != function; scope = scope->caller) {
            frame.function = function_name(scope->die);
            g_array_append_val(frames, frame);
            move_to_call(&frame, lines, scope->die);
        }
        frame.function = function_name(function->die);
        *function_start = function->entry;
    }
    g_array_append_val(frames, frame);
}

bool debug_info_scopes(DebugInfo *info, uint64_t address, Scope **unit, Scope **function,
                       GError **error)
{
    Scope *found = index_find(&info->units, address);
    if (found && !found->inner.scopes && info->cached_bytes > CACHE_BYTES) {
        open_dwarf(info);
        found = index_find(&info->units, address);
    }
    *unit = *function = NULL;
    const char *damage = g_steal_pointer(&info->damage);
    g_autoptr(GError) missing = NULL;
    if (found && !found->damaged) {
        info->split = found->split;
        if (!found->inner.scopes)
            read_unit(info, found, &missing);
        Scope *within = function_at(info, found, address);
        found->damaged = info->damage != NULL;
        if (found->damaged) {
            damage = g_steal_pointer(&info->damage);
        } else {
            *unit = found;
            *function = within;
        }
    }
    if (missing)
        return fail(error, "%s", missing->message);
    return !damage || fail(error, "its debug information is damaged (%s)", damage);
}

bool debug_info_find(DebugInfo *info, uint64_t address, GArray *frames, uint64_t *function_start,
                     GError **error)
{
    Scope *unit = NULL, *function = NULL;
    bool sound = debug_info_scopes(info, address, &unit, &function, error);
    if (unit)
        append_frames(info, unit, function, address, frames, function_start);
    return sound;
}
