/*
 * Marks know a static function by a hash of its name and its file's base name. Where two files of
 * one module share both, the export has mixed the hash of each file's whole path into it. But it
 * sees one module at a time, and that path differs between releases. So this finds the function of
 * each such hash through the counts by line, and mixes in the path that the sum will have.
 */
#include "compiler/sum/mark_units.h"

#include "base/syntax.h"
#include "binary/marks/mark_tables.h"
#include "compiler/plugin/unit_hash.h"

#define SEVERAL_UNITS GSIZE_TO_POINTER(SIZE_MAX)

typedef struct {
    uint32_t plain, unit; /* the hash without a path, and that of the path after its move */
} StaticName;

typedef struct {
    GHashTable *marked; /* the set of the module's hashes */
    GHashTable *names;  /* from some of those to a StaticName */
    GHashTable *units;  /* of all modules: from a plain hash to its unit, or SEVERAL_UNITS */
    TreeMove move;
} Survey;

static void note_symbol(const Survey *survey, const char *symbol, const char *unit)
{
    uint32_t plain = mark_hash_of_symbol(symbol, unit);
    uint32_t own = namesake_hash(plain, unit_hash(unit));
    bool has_namesake = g_hash_table_contains(survey->marked, GUINT_TO_POINTER(own));
    if (!has_namesake && !g_hash_table_contains(survey->marked, GUINT_TO_POINTER(plain)))
        return;
    StaticName name = {plain, unit_hash(tree_move_path(survey->move, unit))};
    g_hash_table_insert(survey->names, GUINT_TO_POINTER(has_namesake ? own : plain),
                        g_memdup2(&name, sizeof name));
    void *known = g_hash_table_lookup(survey->units, GUINT_TO_POINTER(plain));
    bool is_shared = has_namesake || (known && known != GUINT_TO_POINTER(name.unit));
    g_hash_table_insert(survey->units, GUINT_TO_POINTER(plain),
                        is_shared ? SEVERAL_UNITS : GUINT_TO_POINTER(name.unit));
}

/* `seen` holds the names that were noted for the unit. Under LTO a callee may be of another. */
static void note_instance(const Survey *survey, const FunctionInstance *instance, const char *unit,
                          GHashTable *seen)
{
    if (g_hash_table_lookup(seen, instance->name) != unit) {
        g_hash_table_insert(seen, (void *)instance->name, (void *)unit);
        g_autofree char *part = g_strconcat(instance->name, ".part.0", NULL);
        note_symbol(survey, instance->name, unit);
        note_symbol(survey, part, unit);
    }
    if (instance->file != unit && source_is_compiled_alone(instance->file))
        note_symbol(survey, instance->name, instance->file);
    for (guint i = 0; i < instance->inlined->len; i++)
        note_instance(survey, instance->inlined->pdata[i], unit, seen);
}

static GHashTable *list_static_names(const ModuleProfile *profile, TreeMove move, GHashTable *units)
{
    g_autoptr(GHashTable) marked = g_hash_table_new(NULL, NULL),
                          seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < profile->mark_counts->len; i++) {
        FunctionKey function = g_array_index(profile->mark_counts, MarkCount, i).function;
        g_hash_table_add(marked, GUINT_TO_POINTER(key_name_hash(function)));
    }
    Survey survey = {marked, g_hash_table_new_full(NULL, NULL, NULL, g_free), units, move};
    FOR_EACH_PROFILED_FUNCTION (function, profile)
        if (profile->mark_counts->len > 0 && *function->unit)
            note_instance(&survey, function->body, function->unit, seen);
    return survey.names;
}

static void rename_marks(GArray *counts, GHashTable *names, GHashTable *units)
{
    bool has_renamed = false;
    for (guint i = 0; i < counts->len; i++) {
        FunctionKey *function = &g_array_index(counts, MarkCount, i).function;
        const StaticName *name =
            g_hash_table_lookup(names, GUINT_TO_POINTER(key_name_hash(*function)));
        if (name && g_hash_table_lookup(units, GUINT_TO_POINTER(name->plain)) == SEVERAL_UNITS) {
            *function = function_key(namesake_hash(name->plain, name->unit), (uint32_t)*function);
            has_renamed = true;
        }
    }
    if (has_renamed)
        mark_counts_sort(counts);
}

void mark_units_separate(GPtrArray *modules, const TreeMove *moves)
{
    g_autoptr(GHashTable) units = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    for (guint i = 0; i < modules->len; i++)
        g_ptr_array_add(names, list_static_names(modules->pdata[i], moves[i], units));
    for (guint i = 0; i < modules->len; i++)
        rename_marks(((ModuleProfile *)modules->pdata[i])->mark_counts, names->pdata[i], units);
}
