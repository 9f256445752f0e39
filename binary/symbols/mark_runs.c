/*
 * A function that was folded into another keeps its symbol, at the address of that one. gold leaves
 * its marks there too. lld and mold move them to address 0, so they take the addresses of the marks
 * that were kept. GCC leaves it none, so it gets a copy of those.
 */
#include "binary/symbols/mark_runs.h"

#include <hashtab.h>
#include <stdlib.h>
#include <string.h>

#include "base/compare.h"
#include "binary/block_mark.h"
#include "binary/symbols/names.h"

#define SEVERAL_UNITS GSIZE_TO_POINTER(SIZE_MAX)

/* A run is known by the index of the record that opens it. */
typedef struct {
    const char *records;
    size_t count;
    GHashTable *units;   /* from the hash of a static function's name to its unit */
    GHashTable *dropped; /* from the hash of a name to a GArray of its runs at address 0 */
    GArray *marks;
} Section;

typedef struct {
    uint64_t entry;
    size_t run;
} Wanted;

static BlockMark record_at(const Section *section, size_t index)
{
    BlockMark mark = {.kind = BLOCK_MARK_FUNCTION};
    if (index < section->count)
        memcpy(&mark, section->records + index * sizeof mark, sizeof mark);
    return mark;
}

/* The record that opens the run of a clone has no name, but its own marks do. */
static uint32_t name_of_run(const Section *section, size_t run)
{
    uint32_t name = key_name_hash(record_at(section, run).function);
    for (BlockMark mark; !name && (mark = record_at(section, ++run)).kind != BLOCK_MARK_FUNCTION;)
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

static void note_dropped(const Section *section, size_t run)
{
    void *name = GUINT_TO_POINTER(name_of_run(section, run));
    GArray *runs = g_hash_table_lookup(section->dropped, name);
    if (!runs)
        g_hash_table_insert(section->dropped, name, runs = g_array_new(FALSE, FALSE, sizeof run));
    g_array_append_val(runs, run);
}

static GArray *survey(const Section *section, const uint64_t *entries, size_t count)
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

/* The next record after `index` that is in the code, or the one that opens the next run. */
static size_t next_mark(const Section *section, size_t index, uint32_t *unit)
{
    for (BlockMark mark; (mark = record_at(section, ++index)).kind >= BLOCK_MARK_UNIT;)
        if (mark.kind == BLOCK_MARK_UNIT)
            *unit = mark.number;
    return index;
}

/*
 * Appends a run, with the addresses of the run `kept`. With a `twin`, it has only the marks of the
 * function itself, under that name. Appends nothing unless both runs have the same blocks.
 */
static bool append_run(const Section *section, size_t run, size_t kept, uint32_t twin)
{
    guint before = section->marks->len;
    uint32_t own = name_of_run(section, run), unit = 0, kept_unit = 0;
    for (size_t at = run;;) {
        BlockMark mark = record_at(section, at), place = record_at(section, kept);
        if (mark.kind != place.kind ||
            (mark.kind != BLOCK_MARK_FUNCTION && mark.number != place.number)) {
            g_array_set_size(section->marks, before);
            return false;
        }
        if (mark.kind == BLOCK_MARK_FUNCTION && at != run)
            return true;
        uint32_t name = key_name_hash(mark.function);
        bool is_wanted = !twin || name == own;
        bool has_namesake =
            unit && g_hash_table_lookup(section->units, GUINT_TO_POINTER(name)) == SEVERAL_UNITS;
        name = twin ?: name;
        mark.function =
            function_key(has_namesake ? namesake_hash(name, unit) : name, mark.function);
        mark.address = place.address;
        if (is_wanted)
            g_array_append_val(section->marks, mark);
        at = next_mark(section, at, &unit);
        kept = next_mark(section, kept, &kept_unit);
    }
}

/* As the plugin has it. GCC splits off parts before it places marks, and makes clones after. */
static uint32_t hash_of_symbol(const char *symbol, const char *file)
{
    g_autofree char *name = name_of_original(symbol);
    const char *rest = symbol + strlen(name), *part = ".part.";
    size_t length = strlen(name);
    if (g_str_has_prefix(rest, part))
        length += strlen(part) + strspn(rest + strlen(part), "0123456789");
    uint32_t hash = iterative_hash(symbol, length, 0);
    if (file[0])
        hash = iterative_hash(basename(file), strlen(basename(file)), hash);
    return MAX(hash & INT32_MAX, 1);
}

/* Takes the first that fits, because the others are copies that the linker had no use for. */
static bool append_dropped(const Section *section, uint32_t name, size_t kept)
{
    GArray *runs = g_hash_table_lookup(section->dropped, GUINT_TO_POINTER(name));
    for (guint i = 0; runs && i < runs->len; i++) {
        if (append_run(section, g_array_index(runs, size_t, i), kept, 0)) {
            g_array_remove_index(runs, i);
            return true;
        }
    }
    return runs && runs->len > 0;
}

/* The runs are those at one address. */
static void append_twins(const Section *section, SymbolTable *symbols, const Wanted *runs,
                         size_t count)
{
    g_autoptr(GPtrArray) names = symbol_table_aliases(symbols, runs->entry, NULL);
    if (names->len < 2)
        return;
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    g_ptr_array_unref(symbol_table_aliases(symbols, runs->entry, files));
    g_autoptr(GHashTable) given = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(given, GUINT_TO_POINTER(name_of_run(section, runs[i].run)));
    for (guint i = 0; i < MIN(names->len, MAX_FOLDED); i++) {
        uint32_t name = hash_of_symbol(names->pdata[i], files->pdata[i]);
        bool is_new = g_hash_table_add(given, GUINT_TO_POINTER(name));
        bool has_namesake =
            g_hash_table_lookup(section->units, GUINT_TO_POINTER(name)) == SEVERAL_UNITS;
        /* A constructor's other symbol stands for no body. */
        if ((is_new || has_namesake) && !append_dropped(section, name, runs->run) && is_new &&
            variant_of_name(names->pdata[i]) != VARIANT_COMPLETE)
            append_run(section, runs->run, runs->run, name);
    }
}

void mark_runs_read(const void *records, size_t record_count, SymbolTable *symbols,
                    const uint64_t *entries, size_t count, GArray *marks)
{
    g_autoptr(GHashTable) units = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) dropped =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    Section section = {records, record_count, units, dropped, marks};
    g_autoptr(GArray) list = survey(&section, entries, count);
    const Wanted *wanted = (const Wanted *)list->data;
    for (guint first = 0, end = 0; first < list->len; first = end) {
        for (; end < list->len && wanted[end].entry == wanted[first].entry; end++)
            append_run(&section, wanted[end].run, wanted[end].run, 0);
        append_twins(&section, symbols, &wanted[first], end - first);
    }
}
