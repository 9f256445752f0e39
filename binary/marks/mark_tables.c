/*
 * The section has one table of marks for each function that GCC emitted. The next build looks a
 * function's counts up by the hash of its name, so each table must end up under a name that is that
 * function's alone, and each function that ran must get a table. Two things get in the way.
 *
 * Static functions of one name, in files of one base name, have the same hash. Their marks also
 * carry a hash of the file's whole path. That is mixed in only if the name is found with several
 * paths, because it makes the counts depend on where the source lies.
 *
 * Functions with the same code may have been folded into one, and then each should get the counts
 * of all. Every one of them keeps its symbol, at the shared address. What becomes of its table
 * depends on who folded it:
 *
 * - gold leaves the table with the shared addresses, so there is nothing to do.
 * - lld and mold set its addresses to 0. It gets those of the table that was kept, provided that
 *   both list the same blocks in the same order.
 * - GCC emits no table for it. It gets a copy of the kept function's own marks, under its name.
 *
 * The section is untrusted. Past its end, record_at() gives a record that opens a table, so every
 * scan stops.
 */
#include "binary/marks/mark_tables.h"

#include <stdlib.h>
#include <string.h>

#include "base/compare.h"
#include "binary/elf/names.h"
#include "binary/marks/block_mark.h"
#include "binary/marks/name_hash.h"

#define SEVERAL_UNITS GSIZE_TO_POINTER(SIZE_MAX)

/* A table is known by the index of the record that opens it. */
typedef struct {
    const char *records;
    size_t count;
    GHashTable *units;   /* from the hash of a static function's name to its unit */
    GHashTable *dropped; /* from the hash of a name to a GArray of its tables at address 0 */
    GArray *marks;
} Section;

typedef struct {
    uint64_t entry;
    size_t table;
} Wanted;

static BlockMark record_at(const Section *section, size_t index)
{
    BlockMark mark = {.kind = BLOCK_MARK_FUNCTION};
    if (index < section->count)
        memcpy(&mark, section->records + index * sizeof mark, sizeof mark);
    return mark;
}

/* The record that opens the table of a clone has no name, but its own marks do. */
static uint32_t name_of_table(const Section *section, size_t table)
{
    uint32_t name = key_name_hash(record_at(section, table).function);
    for (BlockMark mark; !name && (mark = record_at(section, ++table)).kind != BLOCK_MARK_FUNCTION;)
        name = mark.depth == 1 ? key_name_hash(mark.function) : 0;
    return name;
}

static void note_unit(const Section *section, uint32_t name, uint32_t unit)
{
    void *known = g_hash_table_lookup(section->units, GUINT_TO_POINTER(name));
    if (known != GUINT_TO_POINTER(unit) && known != SEVERAL_UNITS)
        g_hash_table_insert(section->units, GUINT_TO_POINTER(name),
                            known ? SEVERAL_UNITS : GUINT_TO_POINTER(unit));
}

static void note_dropped(const Section *section, size_t table)
{
    void *name = GUINT_TO_POINTER(name_of_table(section, table));
    GArray *tables = g_hash_table_lookup(section->dropped, name);
    if (!tables)
        g_hash_table_insert(section->dropped, name,
                            tables = g_array_new(FALSE, FALSE, sizeof table));
    g_array_append_val(tables, table);
}

static GArray *index_section(const Section *section, const uint64_t *entries, size_t count)
{
    GArray *wanted = g_array_new(FALSE, FALSE, sizeof(Wanted));
    uint32_t unit = 0;
    for (size_t i = 0; i < section->count; i++) {
        BlockMark mark = record_at(section, i);
        if (mark.kind == BLOCK_MARK_FUNCTION || mark.kind == BLOCK_MARK_UNIT)
            unit = mark.kind == BLOCK_MARK_UNIT ? mark.number : 0;
        else if (unit)
            note_unit(section, key_name_hash(mark.function), unit);
        if (mark.kind != BLOCK_MARK_FUNCTION || mark.number != BLOCK_MARK_LAYOUT)
            continue;
        if (mark.address == 0)
            note_dropped(section, i);
        else if (bsearch(&mark.address, entries, count, sizeof *entries, by_first_address))
            g_array_append_vals(wanted, &(Wanted){mark.address, i}, 1);
    }
    g_array_sort(wanted, by_first_address);
    return wanted;
}

/* The next record after `index` that is in the code, or the one that opens the next table. */
static size_t next_mark(const Section *section, size_t index, uint32_t *unit)
{
    for (BlockMark mark; (mark = record_at(section, ++index)).kind >= BLOCK_MARK_UNIT;)
        if (mark.kind == BLOCK_MARK_UNIT)
            *unit = mark.number;
    return index;
}

static FunctionKey key_in_profile(const Section *section, FunctionKey key, uint32_t name,
                                  uint32_t unit)
{
    void *units = g_hash_table_lookup(section->units, GUINT_TO_POINTER(key_name_hash(key)));
    return function_key(unit && units == SEVERAL_UNITS ? namesake_hash(name, unit) : name, key);
}

/*
 * Appends a table, with the addresses of the table `kept`. With a `alias`, it has only the marks of
 * the function itself, under that name. Appends nothing unless both tables have the same blocks.
 */
static bool append_table(const Section *section, size_t table, size_t kept, uint32_t alias)
{
    guint before = section->marks->len;
    uint32_t own = name_of_table(section, table), unit = 0, kept_unit = 0;
    for (size_t at = table;;) {
        BlockMark mark = record_at(section, at), place = record_at(section, kept);
        if (mark.kind != place.kind ||
            (mark.kind != BLOCK_MARK_FUNCTION && mark.number != place.number)) {
            g_array_set_size(section->marks, before);
            return false;
        }
        if (mark.kind == BLOCK_MARK_FUNCTION && at != table)
            return true;
        uint32_t name = key_name_hash(mark.function);
        bool is_wanted = !alias || name == own;
        mark.function = key_in_profile(section, mark.function, alias ?: name, unit);
        mark.address = place.address;
        if (is_wanted)
            g_array_append_val(section->marks, mark);
        at = next_mark(section, at, &unit);
        kept = next_mark(section, kept, &kept_unit);
    }
}

/*
 * GCC splits off parts before the marks are placed, so they keep their suffix. It makes clones
 * afterwards, so they lose theirs.
 */
uint32_t mark_hash_of_symbol(const char *symbol, const char *file)
{
    g_autofree char *name = name_of_original(symbol);
    const char *rest = symbol + strlen(name), *part = ".part.";
    size_t length = strlen(name);
    if (g_str_has_prefix(rest, part))
        length += strlen(part) + strspn(rest + strlen(part), "0123456789");
    g_autofree char *marked = g_strndup(symbol, length);
    return name_hash(marked, file);
}

/* Takes the first that fits, because the others are copies that the linker had no use for. */
static bool append_dropped(const Section *section, uint32_t name, size_t kept)
{
    GArray *tables = g_hash_table_lookup(section->dropped, GUINT_TO_POINTER(name));
    for (guint i = 0; tables && i < tables->len; i++) {
        if (append_table(section, g_array_index(tables, size_t, i), kept, 0)) {
            g_array_remove_index(tables, i);
            return true;
        }
    }
    return tables && tables->len > 0;
}

/* The tables are those at one address. */
static void append_folded(const Section *section, SymbolTable *symbols, const Wanted *tables,
                          size_t count)
{
    g_autoptr(GPtrArray) names = symbol_table_aliases(symbols, tables->entry, NULL);
    if (names->len < 2)
        return;
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    g_ptr_array_unref(symbol_table_aliases(symbols, tables->entry, files));
    g_autoptr(GHashTable) given = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(given, GUINT_TO_POINTER(name_of_table(section, tables[i].table)));
    for (guint i = 0; i < MIN(names->len, MAX_FOLDED); i++) {
        uint32_t name = mark_hash_of_symbol(names->pdata[i], files->pdata[i]);
        bool is_new = g_hash_table_add(given, GUINT_TO_POINTER(name));
        bool has_namesake =
            g_hash_table_lookup(section->units, GUINT_TO_POINTER(name)) == SEVERAL_UNITS;
        /* A constructor's other symbol stands for no body. */
        if ((is_new || has_namesake) && !append_dropped(section, name, tables->table) && is_new &&
            variant_of_name(names->pdata[i]) != VARIANT_COMPLETE)
            append_table(section, tables->table, tables->table, name);
    }
}

/* The whole signature of each name that has marks from `first` on, and of others the first record.
 */
static void append_signatures(const Section *section, guint first)
{
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    for (guint i = first; i < section->marks->len; i++) {
        FunctionKey key = g_array_index(section->marks, BlockMark, i).function;
        g_hash_table_add(names, GUINT_TO_POINTER(key_name_hash(key)));
    }
    uint32_t unit = 0;
    for (size_t i = 0; i < section->count; i++) {
        BlockMark record = record_at(section, i);
        if (record.kind == BLOCK_MARK_FUNCTION || record.kind == BLOCK_MARK_UNIT)
            unit = record.kind == BLOCK_MARK_UNIT ? record.number : 0;
        if (record.kind < BLOCK_MARK_SIGNATURE || record.kind >= BLOCK_MARK_KINDS)
            continue;
        record.function =
            key_in_profile(section, record.function, key_name_hash(record.function), unit);
        if (record.kind == BLOCK_MARK_SIGNATURE ||
            g_hash_table_contains(names, GUINT_TO_POINTER(key_name_hash(record.function))))
            g_array_append_val(section->marks, record);
    }
}

void mark_tables_read(const void *records, size_t record_count, SymbolTable *symbols,
                      const uint64_t *entries, size_t count, GArray *marks)
{
    g_autoptr(GHashTable) units = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) dropped =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    Section section = {records, record_count, units, dropped, marks};
    g_autoptr(GArray) list = index_section(&section, entries, count);
    guint before = marks->len;
    const Wanted *wanted = (const Wanted *)list->data;
    for (guint first = 0, end = 0; first < list->len; first = end) {
        for (; end < list->len && wanted[end].entry == wanted[first].entry; end++)
            append_table(&section, wanted[end].table, wanted[end].table, 0);
        append_folded(&section, symbols, &wanted[first], end - first);
    }
    append_signatures(&section, before);
}
