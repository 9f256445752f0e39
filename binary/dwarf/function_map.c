#include "binary/dwarf/function_map.h"

#include <string.h>

#include "base/compare.h"
#include "base/transfer.h"
#include "binary/dwarf/declaration.h"
#include "binary/dwarf/folded.h"
#include "binary/dwarf/statement_map.h"
#include "binary/elf/names.h"

enum {
    ATTRIBUTE_DISCRIMINATOR = 0x2136, /* DW_AT_GNU_discriminator, which elfutils 0.188 lacks */
};

static uint32_t add_function_name(SourceMap *map, const char *symbol)
{
    g_autofree char *name = name_of_original(symbol);
    return source_map_name(map, name);
}

/* As in "GNU C17 16.2.0 -O2". A unit of link-time optimization names the GCC that made the code. */
static uint32_t gcc_version_of(Scope *unit)
{
    Dwarf_Die *die = unit->split ? split_unit_die(unit->split) : &unit->die;
    const char *producer = text_attribute(die, DW_AT_producer) ?: "";
    const char *version = g_str_has_prefix(producer, "GNU ") ? strchr(producer + 4, ' ') : NULL;
    return version ? g_ascii_strtoull(version, NULL, 10) : 0;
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

/* Go makes no clones, and its dots are part of the name, as in main.coldStart. */
static bool is_go(const Mapper *mapper)
{
    return dwarf_srclang(&mapper->unit->die) == DW_LANG_Go;
}

static SourceScope describe(const Mapper *mapper, const Scope *scope, const char *name)
{
    Dwarf_Die die = declaration_of(scope->die), unit = declaring_unit(mapper, &die);
    const char *file = line_table_file(debug_info_lines(mapper->info, &unit),
                                       number_attribute(&die, DW_AT_decl_file, SIZE_MAX));
    return (SourceScope){
        .entry = scope->entry,
        .caller = NO_SCOPE,
        .name = (is_go(mapper) ? source_map_name : add_function_name)(mapper->map, name),
        .file = mapper_file(mapper, &unit, file),
        .decl_line = number_attribute(&die, DW_AT_decl_line, 0),
        .gcc_version = mapper->gcc_version,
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

/* GCC declares the functions that it makes of a coroutine nowhere. They begin at its name. */
static void declare_at_first_row(const Mapper *mapper, uint64_t entry, SourceScope *scope)
{
    const LineRow *row = line_table_find(mapper->lines, entry, 0);
    if (!row || scope->decl_line != 0)
        return;
    row = line_table_first_at(mapper->lines, row);
    scope->decl_line = row->line;
    scope->file =
        mapper_file(mapper, &mapper->unit->die, line_table_file(mapper->lines, row->file));
}

static bool is_made_by_gcc(const Mapper *mapper, Dwarf_Die die)
{
    return mapper->gcc_version && !dwarf_hasattr_integrate(&die, DW_AT_decl_line) &&
           dwarf_hasattr_integrate(&die, DW_AT_artificial);
}

static void add_outermost(Mapper *mapper, const char *symbol)
{
    Dwarf_Die die = mapper->function->die, declaration = declaration_of(die);
    Dwarf_Die unit = declaring_unit(mapper, &declaration);
    const char *name = name_in_dwarf(die);
    /* gcc gives C++ functions with internal linkage only their bare name in DWARF. */
    if (!name[0] || (!name_is_mangled(name) && name_is_mangled(symbol)))
        name = symbol;
    /* Before version 22, Clang's DWARF does not tell these from the coroutine. */
    if (name_is_of_coroutine_piece(symbol))
        name = symbol;
    SourceScope described = describe(mapper, mapper->function, name);
    if (is_made_by_gcc(mapper, die))
        declare_at_first_row(mapper, described.entry, &described);
    if (is_go(mapper) && described.decl_line == 0 && dwarf_hasattr(&die, DW_AT_trampoline)) {
        described.file = source_map_name(mapper->map, GO_WRAPPER_FILE);
        described.decl_line = 1;
    }
    described.is_folded = mapper->is_folded;
    described.is_part = !is_go(mapper) && name_is_of_part(symbol);
    Dwarf_Die *named = mapper->unit->split ? split_unit_die(mapper->unit->split) : &unit;
    described.unit = mapper_file(mapper, &unit, text_attribute(named, DW_AT_name));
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

static const void *origin_of(Dwarf_Die die)
{
    Dwarf_Attribute origin;
    dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &origin), &die);
    return die.addr;
}

/* An inlined body of a coroutine has only the name of the coroutine, but there is a copy with a
 * symbol. */
static void describe_as_emitted(const Mapper *mapper, Dwarf_Die die, SourceScope *call)
{
    const GPtrArray *functions = mapper->unit->inner.scopes;
    for (guint i = 0; functions && i < functions->len; i++) {
        const Scope *function = functions->pdata[i];
        Symbol symbol;
        if (origin_of(function->die) == origin_of(die) &&
            symbol_table_find(mapper->symbols, function->entry, &symbol)) {
            call->name = add_function_name(mapper->map, symbol.name);
            declare_at_first_row(mapper, function->entry, call);
            return;
        }
    }
}

static void add_inlined(Mapper *mapper, const Scope *scope)
{
    Dwarf_Die die = scope->die;
    SourceScope call = describe(mapper, scope, name_in_dwarf(die));
    if (call.decl_line == 0 && is_made_by_gcc(mapper, die))
        describe_as_emitted(mapper, die, &call);
    call.caller = mapper_index_of(mapper, scope->caller);
    call.call_line = number_attribute(&die, DW_AT_call_line, 0);
    call.call_discriminator = number_attribute(&die, ATTRIBUTE_DISCRIMINATOR, 0);
    if (is_rejoined_part(&call, &g_array_index(mapper->map->scopes, SourceScope, call.caller),
                         &die))
        g_hash_table_insert(mapper->indices, (void *)scope, GUINT_TO_POINTER(call.caller));
    else
        add_scope(mapper, scope, &call);
}

static const LineRow *row_at(const Mapper *mapper, uint64_t address)
{
    return line_table_find(mapper->lines, address, mapper->decl_line);
}

static void add_row_starts(const Mapper *mapper, uint64_t start, uint64_t end, GArray *cuts)
{
    while (start < end) {
        const LineRow *row = row_at(mapper, start);
        start = row ? MIN(row[1].address, end) : line_table_next(mapper->lines, start, end);
        g_array_append_val(cuts, start);
    }
}

static void add_span(const Mapper *mapper, uint64_t start, uint64_t end)
{
    const LineRow *row = row_at(mapper, start);
    if (!row)
        return;
    const Scope *scope = mapper_scope_at(mapper, start);
    SourceSpan span = {start, end, mapper_index_of(mapper, scope), row->line, row->discriminator,
                       0};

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

/* `code` is the function that DWARF has at these addresses, and `own` is that or one that was
 * folded into it. */
static void add_function(SourceMap *map, DebugInfo *info, SymbolTable *symbols, FunctionEntry code,
                         FunctionEntry own)
{
    g_autoptr(GHashTable) indices = g_hash_table_new(NULL, NULL);
    Mapper mapper = {
        .map = map,
        .info = info,
        .symbols = symbols,
        .unit = own.unit,
        .function = own.function,
        .lines = debug_info_lines(info, &own.unit->die),
        .decl_line = number_attribute(&own.function->die, DW_AT_decl_line, 0),
        .gcc_version = gcc_version_of(own.unit),
        .is_folded = own.function != code.function,
        .indices = indices,
    };
    add_outermost(&mapper, own.symbol);
    for (guint i = 0; i < own.function->inner.scopes->len; i++)
        add_inlined(&mapper, own.function->inner.scopes->pdata[i]);

    Dwarf_Addr base = 0, start = 0, end = 0;
    for (ptrdiff_t at = 0; (at = split_unit_ranges(code.unit->split, &code.function->die, at, &base,
                                                   &start, &end)) > 0;) {
        if (start >= end || code_module(end) != 0)
            continue;
        add_spans(&mapper, start, end);
        if (mapper.gcc_version)
            statement_map_add(&mapper, start, end);
    }
}

/* Of several symbols for one function's code, the only one that has its name; else NULL. */
static const char *own_symbol(SymbolTable *symbols, Scope *function)
{
    g_autoptr(GPtrArray) aliases = symbol_table_aliases(symbols, function->entry, NULL);
    const char *name = text_attribute(&function->die, DW_AT_name) ?: "", *own = NULL;
    for (guint i = 0; aliases->len > 1 && i < aliases->len; i++) {
        g_autofree char *original = name_of_original(aliases->pdata[i]);
        g_autofree char *qualified = name_of_function(original);
        g_autofree char *ending = g_strconcat("::", name, NULL);
        if (strcmp(qualified, name) != 0 && !g_str_has_suffix(qualified, ending))
            continue;
        if (own)
            return NULL;
        own = aliases->pdata[i];
    }
    return own;
}

static void add_with_folded(SourceMap *map, DebugInfo *info, SymbolTable *symbols,
                            FunctionEntry code)
{
    code.symbol = own_symbol(symbols, code.function) ?: code.symbol;
    add_function(map, info, symbols, code, code);
    g_autoptr(GArray) folded = folded_functions(info, symbols, code.unit, code.function);
    for (guint i = 0; i < folded->len; i++)
        add_function(map, info, symbols, code, g_array_index(folded, FunctionEntry, i));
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
        add_with_folded(map, info, symbols, (FunctionEntry){unit, function, symbol.name});
    } else {
        SourceScope bare = {entry, NO_SCOPE, .name = add_function_name(map, symbol.name)};
        g_array_append_val(map->scopes, bare);
    }
    return sound;
}
