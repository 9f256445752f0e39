/*
 * A folded function keeps its symbol and its sequence in the line table, but lld and mold move its
 * entries in DWARF to address 0. So the line tables tell its unit, its symbol tells its entry
 * there, and its inlined calls are paired with those of the function that was kept.
 */
#include "binary/dwarf/folded.h"

#include "binary/elf/names.h"

/* Thousands of functions may be just a return, and have no branch to count. */
enum {
    LEAST_BYTES = 8,
};

static void collect_entries(Dwarf_Die *parent, int tag, GArray *entries, int depth)
{
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == tag)
            g_array_append_val(entries, die);
        if (depth < MAX_NESTING &&
            (tag == DW_TAG_subprogram || dwarf_tag(&die) != DW_TAG_subprogram))
            collect_entries(&die, tag, entries, depth + 1);
    }
}

/* At any depth, in the order of the file. */
static GArray *entries_within(Dwarf_Die *parent, int tag)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    collect_entries(parent, tag, entries, 0);
    return entries;
}

static void index_definitions(Scope *unit)
{
    unit->definitions =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GArray) functions =
        entries_within(unit->split ? split_unit_die(unit->split) : &unit->die, DW_TAG_subprogram);
    for (guint i = 0; i < functions->len; i++) {
        Dwarf_Die *die = &g_array_index(functions, Dwarf_Die, i);
        const char *name = linkage_name(die) ?: text_attribute(die, DW_AT_name);
        if (!name || !(dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges)))
            continue;
        GArray *namesakes = g_hash_table_lookup(unit->definitions, name);
        if (!namesakes)
            g_hash_table_insert(unit->definitions, (void *)name,
                                namesakes = g_array_new(FALSE, FALSE, sizeof *die));
        g_array_append_vals(namesakes, die, 1);
    }
}

/* GCC gives C++ functions with internal linkage only their bare name in DWARF. */
static GArray *definitions_of(Scope *unit, const char *symbol)
{
    if (!unit->definitions)
        index_definitions(unit);
    g_autofree char *original = name_of_original(symbol), *qualified = name_of_function(original);
    GArray *found = g_hash_table_lookup(unit->definitions, original);
    for (const char *name = qualified; !found && name;
         name = strstr(name, "::") ? strstr(name, "::") + 2 : NULL)
        found = g_hash_table_lookup(unit->definitions, name);
    return found;
}

static bool may_be_at(SymbolTable *symbols, Dwarf_Die *die, const Symbol *code)
{
    Dwarf_Addr start = 0, end = 0;
    if (dwarf_lowpc(die, &start) != 0 || dwarf_highpc(die, &end) != 0)
        return true;
    return end - start == code->size &&
           (start == code->start || !symbol_table_find(symbols, start, &(Symbol){0}));
}

static void entry_clear(void *data)
{
    FunctionEntry *other = data;
    g_ptr_array_unref(other->function->inner.scopes);
    g_free(other->function);
}

/* NULL unless both inline as many calls. */
static Scope *borrow_ranges(Scope *function, Dwarf_Die *die)
{
    g_autoptr(GArray) kept = entries_within(&function->die, DW_TAG_inlined_subroutine);
    g_autoptr(GArray) own = entries_within(die, DW_TAG_inlined_subroutine);
    if (kept->len != own->len)
        return NULL;
    g_autoptr(GHashTable) counterparts = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < kept->len; i++)
        g_hash_table_insert(counterparts, g_array_index(kept, Dwarf_Die, i).addr,
                            &g_array_index(own, Dwarf_Die, i));

    Scope *other = g_new(Scope, 1);
    *other = (Scope){*die, NULL, function->entry,
                     .inner = {g_ptr_array_new_with_free_func(g_free), function->inner.ranges}};
    g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(copies, function, other);
    for (guint i = 0; i < function->inner.scopes->len; i++) {
        Scope *call = function->inner.scopes->pdata[i], *copy = g_memdup2(call, sizeof *call);
        const Dwarf_Die *counterpart = g_hash_table_lookup(counterparts, call->die.addr);
        copy->die = counterpart ? *counterpart : call->die;
        copy->caller = g_hash_table_lookup(copies, call->caller);
        g_hash_table_insert(copies, call, copy);
        g_ptr_array_add(other->inner.scopes, copy);
    }
    return other;
}

typedef struct {
    SymbolTable *symbols;
    Symbol code;
    Scope *function;
    GPtrArray *units;
    GHashTable *taken; /* the entries that a symbol has been found for */
    GArray *folded;
} Search;

static void add_folded(Search *search, const char *symbol)
{
    for (guint i = 0; i < search->units->len; i++) {
        Scope *unit = search->units->pdata[i];
        GArray *definitions = definitions_of(unit, symbol);
        for (guint j = 0; definitions && j < definitions->len; j++) {
            Dwarf_Die *die = &g_array_index(definitions, Dwarf_Die, j);
            if (!may_be_at(search->symbols, die, &search->code) ||
                !g_hash_table_add(search->taken, die->addr))
                continue;
            if (die->addr == search->function->die.addr)
                return;
            FunctionEntry other = {unit, borrow_ranges(search->function, die), symbol};
            if (other.function)
                g_array_append_val(search->folded, other);
            return;
        }
    }
}

/* A constructor often has two symbols, and a function a local alias. */
static bool are_of_one_function(const GPtrArray *symbols)
{
    if (symbols->len != 2)
        return symbols->len < 2;
    g_autofree char *first = name_of_original(symbols->pdata[0]);
    g_autofree char *second = name_of_original(symbols->pdata[1]);
    g_autofree char *variant = name_of_variant(first, VARIANT_BASE);
    g_autofree char *other = name_of_variant(second, VARIANT_BASE);
    return variant
               ? g_strcmp0(variant, other) == 0
               : strcmp(first, second) == 0 && strcmp(symbols->pdata[0], symbols->pdata[1]) != 0;
}

GArray *folded_functions(DebugInfo *info, SymbolTable *symbols, Scope *unit, Scope *function)
{
    GArray *folded = g_array_new(FALSE, FALSE, sizeof(FunctionEntry));
    g_array_set_clear_func(folded, entry_clear);
    g_autoptr(GPtrArray) names = symbol_table_aliases(symbols, function->entry, NULL);
    Symbol code = {0};
    if (are_of_one_function(names) || !symbol_table_find(symbols, function->entry, &code) ||
        code.size < LEAST_BYTES)
        return folded;
    g_autoptr(GPtrArray) units = debug_info_units_sharing(info, unit, function->entry, MAX_FOLDED);
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    Search search = {symbols, code, function, units, taken, folded};
    for (guint i = 0; i < names->len && folded->len < MAX_FOLDED; i++)
        add_folded(&search, names->pdata[i]);
    return folded;
}
