/*
 * A statement's row has no instruction of its own, so the code at its address may belong to another
 * inlined call. The statement's call holds the code on one side of that address, or has an empty
 * range there. Of those calls we take the one whose function is declared closest above the
 * statement's line. If two are equally close, the statement is left out.
 */
#include "binary/dwarf/statement_map.h"

#include "binary/dwarf/declaration.h"
#include "binary/elf/names.h"

typedef struct {
    const Mapper *mapper;
    GHashTable *empty_ranges; /* from an address to a GPtrArray of Scope */
    GHashTable *files;        /* from a row's file to its index in the map */
} Finder;

typedef struct {
    const LineRow *row;
    uint32_t file;
    uint32_t index; /* of the best so far, or NO_SCOPE */
    bool is_ambiguous, is_entry;
} Search;

uint32_t mapper_file(const Mapper *mapper, Dwarf_Die *unit, const char *file)
{
    g_autofree char *path = file ? name_of_file(text_attribute(unit, DW_AT_comp_dir), file) : NULL;
    return source_map_name(mapper->map, path ?: "");
}

static void list_empty_ranges(const Finder *finder, Scope *scope)
{
    Dwarf_Addr base = 0, start = 0, end = 0;
    const SplitUnit *split = finder->mapper->unit->split;
    for (ptrdiff_t at = 0;
         (at = split_unit_ranges(split, &scope->die, at, &base, &start, &end)) > 0;) {
        if (start != end)
            continue;
        GPtrArray *scopes = g_hash_table_lookup(finder->empty_ranges, GSIZE_TO_POINTER(start));
        if (!scopes)
            g_hash_table_insert(finder->empty_ranges, GSIZE_TO_POINTER(start),
                                scopes = g_ptr_array_new());
        g_ptr_array_add(scopes, scope);
    }
}

static uint32_t file_of(const Finder *finder, const LineRow *row)
{
    const Mapper *mapper = finder->mapper;
    void *key = GUINT_TO_POINTER(row->file), *index = NULL;
    if (!g_hash_table_lookup_extended(finder->files, key, NULL, &index)) {
        const char *file = line_table_file(mapper->lines, row->file);
        index = GUINT_TO_POINTER(mapper_file(mapper, &mapper->unit->die, file));
        g_hash_table_insert(finder->files, key, index);
    }
    return GPOINTER_TO_UINT(index);
}

/* GCC gives each copy of an inlined call a row at the function's name, or at a lambda's bracket. */
static bool is_entry_of(const Mapper *mapper, const Scope *scope, const LineRow *row)
{
    uint32_t index = mapper_index_of(mapper, scope);
    if (!scope->caller || index == mapper_index_of(mapper, scope->caller) ||
        row->line != g_array_index(mapper->map->scopes, SourceScope, index).decl_line)
        return false;
    Dwarf_Die die = declaration_of(scope->die);
    Dwarf_Word column = number_attribute(&die, DW_AT_decl_column, 0);
    return die.addr == scope->die.addr ? row->column == column : row->column <= column;
}

static void consider(const Mapper *mapper, const Scope *scope, Search *search)
{
    const SourceScope *scopes = (const SourceScope *)mapper->map->scopes->data;
    for (; scope; scope = scope->caller) {
        uint32_t index = mapper_index_of(mapper, scope), decl_line = scopes[index].decl_line;
        if (scopes[index].file != search->file || decl_line > search->row->line)
            continue;
        if (search->index == NO_SCOPE || decl_line > scopes[search->index].decl_line) {
            *search = (Search){search->row, search->file, index, false,
                               is_entry_of(mapper, scope, search->row)};
        } else if (decl_line == scopes[search->index].decl_line) {
            search->is_ambiguous |= index != search->index;
            search->is_entry = search->is_entry && is_entry_of(mapper, scope, search->row);
        }
    }
}

static void add_statement(const Finder *finder, const LineRow *row)
{
    const Mapper *mapper = finder->mapper;
    Search search = {row, file_of(finder, row), NO_SCOPE, false, false};
    consider(mapper, mapper_scope_at(mapper, row->address), &search);
    consider(mapper, mapper_scope_at(mapper, row->address - 1), &search);
    const GPtrArray *empty =
        g_hash_table_lookup(finder->empty_ranges, GSIZE_TO_POINTER(row->address));
    for (guint i = 0; empty && i < empty->len; i++)
        consider(mapper, empty->pdata[i], &search);
    SourceStatement statement = {row->address, search.index, row->line, row->column,
                                 search.is_entry};
    if (search.index != NO_SCOPE && !search.is_ambiguous)
        g_array_append_val(mapper->map->statements, statement);
}

/*
 * GCC tracks no statements in Fortran, in the clones that a link makes, or with -g1. It then says
 * that one begins wherever the position changes.
 */
static bool tracks_statements(const LineRow *row, uint64_t end)
{
    for (; !row->ends_sequence && row[1].address < end; row++)
        if (!row[1].begins_statement && (row[1].line != row->line || row[1].column != row->column))
            return true;
    return false;
}

void statement_map_add(const Mapper *mapper, uint64_t start, uint64_t end)
{
    const LineRow *row = line_table_find(mapper->lines, start, mapper->decl_line);
    row = row ? line_table_first_at(mapper->lines, row) : NULL;
    if (!row || !tracks_statements(row, end))
        return;
    g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) empty_ranges =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    Finder finder = {mapper, empty_ranges, files};
    for (guint i = 0; i < mapper->function->inner.scopes->len; i++)
        list_empty_ranges(&finder, mapper->function->inner.scopes->pdata[i]);

    for (; !row->ends_sequence && row->address < end; row++)
        if (row->begins_statement && row->address >= start)
            add_statement(&finder, row);
}
