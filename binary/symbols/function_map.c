#include "binary/symbols/function_map.h"

#include <string.h>

#include "base/compare.h"
#include "base/transfer.h"
#include "binary/symbols/debug_scope.h"
#include "binary/symbols/names.h"

enum {
    ATTRIBUTE_DISCRIMINATOR = 0x2136, /* DW_AT_GNU_discriminator, which elfutils 0.188 lacks */
};

typedef struct {
    SourceMap *map;
    DebugInfo *info;
    Scope *unit, *function;
    GHashTable *indices; /* from a Scope to its index in the map */
} Mapper;

static uint32_t add_function_name(SourceMap *map, const char *symbol)
{
    g_autofree char *name = name_of_original(symbol);
    return source_map_name(map, name);
}

static uint32_t add_file_name(SourceMap *map, Dwarf_Die *unit, const char *file)
{
    g_autofree char *path = file ? name_of_file(text_attribute(unit, DW_AT_comp_dir), file) : NULL;
    return source_map_name(map, path ?: "");
}

/* After link-time optimisation, a function is declared in another unit than holds its code. */
static Dwarf_Die declaring_unit(const Mapper *mapper, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die unit;
    if (mapper->unit->split || !dwarf_attr_integrate(die, DW_AT_decl_file, &attribute) ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL))
        return mapper->unit->die;
    return unit;
}

static bool follow(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), die) != NULL;
}

/* A lambda's class is placed where its captures end, but the lambda begins with the first. */
static Dwarf_Die start_of_class(Dwarf_Die type)
{
    Dwarf_Die member;
    for (int end = dwarf_child(&type, &member); !end; end = dwarf_siblingof(&member, &member))
        if (dwarf_tag(&member) == DW_TAG_member &&
            number_attribute(&member, DW_AT_decl_line, SIZE_MAX) <
                number_attribute(&type, DW_AT_decl_line, 0))
            return member;
    return type;
}

/* gcc gives a lambda or an implicit member no position, and counts its lines from its class. */
static Dwarf_Die declaration_of(Dwarf_Die function)
{
    Dwarf_Die die = function;
    bool in_class = !dwarf_hasattr_integrate(&die, DW_AT_decl_line) &&
                    follow(&die, DW_AT_object_pointer) && follow(&die, DW_AT_type) &&
                    dwarf_peel_type(&die, &die) == 0 && follow(&die, DW_AT_type) &&
                    dwarf_peel_type(&die, &die) == 0;
    return in_class ? start_of_class(die) : function;
}

static SourceScope describe(const Mapper *mapper, const Scope *scope, const char *name)
{
    Dwarf_Die die = declaration_of(scope->die), unit = declaring_unit(mapper, &die);
    const char *file = line_table_file(debug_info_lines(mapper->info, &unit),
                                       number_attribute(&die, DW_AT_decl_file, SIZE_MAX));
    return (SourceScope){
        .entry = scope->entry,
        .caller = NO_SCOPE,
        .name = add_function_name(mapper->map, name),
        .file = add_file_name(mapper->map, &unit, file),
        .decl_line = number_attribute(&die, DW_AT_decl_line, 0),
    };
}

static const char *name_in_dwarf(Dwarf_Die die)
{
    return linkage_name(&die) ?: text_attribute(&die, DW_AT_name) ?: "";
}

static void add_scope(Mapper *mapper, const Scope *scope, const SourceScope *described)
{
    g_hash_table_insert(mapper->indices, (void *)scope, GUINT_TO_POINTER(mapper->map->scopes->len));
    g_array_append_vals(mapper->map->scopes, described, 1);
}

static uint32_t index_of(const Mapper *mapper, const Scope *scope)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(mapper->indices, scope));
}

static void add_outermost(Mapper *mapper, const char *symbol)
{
    Dwarf_Die die = mapper->function->die, declaration = declaration_of(die);
    Dwarf_Die unit = declaring_unit(mapper, &declaration);
    const char *name = name_in_dwarf(die);
    /* gcc gives C++ functions with internal linkage only their bare name in DWARF. */
    if (!name[0] || (!name_is_mangled(name) && name_is_mangled(symbol)))
        name = symbol;
    SourceScope described = describe(mapper, mapper->function, name);
    described.is_part = name_is_of_part(symbol);
    Dwarf_Die *named = mapper->unit->split ? split_unit_die(mapper->unit->split) : &unit;
    described.unit = add_file_name(mapper->map, &unit, text_attribute(named, DW_AT_name));
    add_scope(mapper, mapper->function, &described);
}

/* gcc shows a part that it split off and inlined again as a call from the function's own name. */
static bool is_rejoined_part(const SourceScope *call, const SourceScope *caller, Dwarf_Die *die)
{
    return call->file == caller->file && call->decl_line == caller->decl_line &&
           call->call_line == call->decl_line &&
           number_attribute(die, DW_AT_call_column, 0) ==
               number_attribute(die, DW_AT_decl_column, SIZE_MAX);
}

static void add_inlined(Mapper *mapper, const Scope *scope)
{
    Dwarf_Die die = scope->die;
    SourceScope call = describe(mapper, scope, name_in_dwarf(die));
    call.caller = index_of(mapper, scope->caller);
    call.call_line = number_attribute(&die, DW_AT_call_line, 0);
    call.call_discriminator = number_attribute(&die, ATTRIBUTE_DISCRIMINATOR, 0);
    if (is_rejoined_part(&call, &g_array_index(mapper->map->scopes, SourceScope, call.caller),
                         &die))
        g_hash_table_insert(mapper->indices, (void *)scope, GUINT_TO_POINTER(call.caller));
    else
        add_scope(mapper, scope, &call);
}

static const LineTable *lines_of(const Mapper *mapper)
{
    return debug_info_lines(mapper->info, &mapper->unit->die);
}

static const LineRow *row_at(const Mapper *mapper, uint64_t address)
{
    return line_table_find(lines_of(mapper), address,
                           number_attribute(&mapper->function->die, DW_AT_decl_line, 0));
}

static void add_row_starts(const Mapper *mapper, uint64_t start, uint64_t end, GArray *cuts)
{
    while (start < end) {
        const LineRow *row = row_at(mapper, start);
        start = row ? MIN(row[1].address, end) : line_table_next(lines_of(mapper), start, end);
        g_array_append_val(cuts, start);
    }
}

static void add_span(const Mapper *mapper, uint64_t start, uint64_t end)
{
    const LineRow *row = row_at(mapper, start);
    if (!row)
        return;
    const Index *inlined = &mapper->function->inner;
    const AddressRange *range = range_map_find(inlined->ranges, start);
    const Scope *scope = range ? inlined->scopes->pdata[range->value] : mapper->function;
    SourceSpan span = {start, end, index_of(mapper, scope), row->line, row->discriminator, 0};

    GArray *spans = mapper->map->spans;
    SourceSpan *last = spans->len ? &g_array_index(spans, SourceSpan, spans->len - 1) : NULL;
    if (last && last->end == start && last->scope == span.scope && last->line == span.line &&
        last->discriminator == span.discriminator)
        last->end = end;
    else
        g_array_append_val(spans, span);
}

/* Cuts the code wherever its row of the line table or its inlined call changes. */
static void add_spans(const Mapper *mapper, uint64_t start, uint64_t end)
{
    g_autoptr(GArray) cuts = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_array_append_val(cuts, end);
    add_row_starts(mapper, start, end, cuts);
    const RangeMap *inlined = mapper->function->inner.ranges;
    for (guint i = 0; i < inlined->len; i++) {
        const AddressRange *range = &g_array_index(inlined, AddressRange, i);
        if (range->start < end && range->end > start)
            g_array_append_vals(cuts, (uint64_t[]){range->start, MIN(range->end, end)}, 2);
    }
    g_array_sort(cuts, by_first_address);
    for (guint i = 0; i < cuts->len; i++) {
        uint64_t cut = g_array_index(cuts, uint64_t, i);
        if (cut > start) {
            add_span(mapper, start, cut);
            start = cut;
        }
    }
}

static void add_function(SourceMap *map, DebugInfo *info, Scope *unit, Scope *function,
                         const char *symbol)
{
    g_autoptr(GHashTable) indices = g_hash_table_new(NULL, NULL);
    Mapper mapper = {map, info, unit, function, indices};
    add_outermost(&mapper, symbol);
    for (guint i = 0; i < function->inner.scopes->len; i++)
        add_inlined(&mapper, function->inner.scopes->pdata[i]);

    Dwarf_Addr base = 0, start = 0, end = 0;
    for (ptrdiff_t at = 0;
         (at = split_unit_ranges(unit->split, &function->die, at, &base, &start, &end)) > 0;)
        if (start < end && code_module(end) == 0)
            add_spans(&mapper, start, end);
}

bool function_map_add(SourceMap *map, GHashTable *mapped, DebugInfo *info, SymbolTable *symbols,
                      uint64_t address, GError **error)
{
    Scope *unit = NULL, *function = NULL;
    bool sound = !info || debug_info_scopes(info, address, &unit, &function, error);
    Symbol symbol = {.name = ""};
    symbol_table_find(symbols, function ? function->entry : address, &symbol);
    uint64_t entry = function ? function->entry : symbol.start;
    if (!entry || !g_hash_table_add(mapped, GSIZE_TO_POINTER(entry)))
        return sound;
    if (function) {
        add_function(map, info, unit, function, symbol.name);
    } else {
        SourceScope bare = {entry, NO_SCOPE, .name = add_function_name(map, symbol.name)};
        g_array_append_val(map->scopes, bare);
    }
    return sound;
}
