#include "compiler/formats/afdo_shape.h"

#include <string.h>

#include "binary/symbols/names.h"

enum {
    FIRST_GCC_WITH_DISCRIMINATORS = 13,
    FIRST_GCC_THAT_OUTLINES = 16,
};

/* Fails if the format's 16 bits for each half cannot hold it. */
static bool fit_position(const Instance *instance, unsigned gcc_version, Position *position)
{
    if (gcc_version < FIRST_GCC_WITH_DISCRIMINATORS)
        position->discriminator = 0;
    int64_t offset = (int64_t)position->line - instance->decl_line;
    return position->line != 0 && offset > INT16_MIN && offset <= INT16_MAX &&
           position->discriminator <= UINT16_MAX;
}

/*
 * The name by which GCC looks the function up, or NULL if there is none. Older GCCs cut names at
 * the dot. That finds a coroutine's body, and the version of a function for one target, but
 * `run._omp_fn.0` would take the place of `run`.
 */
static const char *name_for_gcc(const char *name, unsigned gcc_version)
{
    const char *dot = strchr(name, '.');
    if (!dot || gcc_version >= FIRST_GCC_THAT_OUTLINES)
        return name[0] ? name : NULL;
    if (dot == name || !g_ascii_isalpha(dot[1]) || g_str_has_prefix(dot, ".simdclone") ||
        g_str_has_suffix(name, ".destroy") || g_str_has_suffix(name, ".resolver"))
        return NULL;
    g_autofree char *cut = g_strndup(name, dot - name);
    return g_intern_string(cut);
}

/* NULL unless it is the name of a constructor or a destructor. */
static const char *variant_name(const char *name, Variant variant)
{
    g_autofree char *other = name_of_variant(name, variant);
    return g_intern_string(other);
}

/* DWARF names the source of an inlined constructor, which GCC 16 no longer looks for. */
static const char *inlined_name_for_gcc(const char *name, unsigned gcc_version)
{
    if (gcc_version >= FIRST_GCC_THAT_OUTLINES && variant_of_name(name) == VARIANT_UNIFIED)
        return variant_name(name, VARIANT_BASE);
    return name_for_gcc(name, gcc_version);
}

/* GCC takes every target on a line for one of its indirect call. */
static void copy_targets(LineCount *line, const LineCount *from, unsigned gcc_version)
{
    for (guint i = 0; from->targets && i < from->targets->len; i++) {
        CallTarget target = g_array_index(from->targets, CallTarget, i);
        target.name = name_for_gcc(target.name, gcc_version);
        if (target.indirect && target.name)
            line_add_target(line, target);
    }
}

static Instance *fit(const Instance *from, unsigned gcc_version)
{
    Instance *instance = instance_new(from->name, from->file, from->decl_line);
    instance->head = from->head;
    for (guint i = 0; i < from->lines->len; i++) {
        const LineCount *source = &g_array_index(from->lines, LineCount, i);
        Position position = source->position;
        if (!fit_position(from, gcc_version, &position))
            continue;
        LineCount *line = instance_line(instance, position);
        line->count = MAX(line->count, source->count);
        copy_targets(line, source, gcc_version);
    }
    for (guint i = 0; i < from->inlined->len; i++) {
        const Instance *source = from->inlined->pdata[i];
        Position call = source->call;
        const char *name = inlined_name_for_gcc(source->name, gcc_version);
        if (!fit_position(from, gcc_version, &call) || !name)
            continue;
        g_autoptr(Instance) callee = fit(source, gcc_version);
        instance_add(instance_inlined(instance, call, name, source->file, source->decl_line),
                     callee);
    }
    return instance;
}

/* The functions of the file, by name. */
typedef struct {
    GTree *index;         /* owns each Instance */
    GHashTable *outlined; /* the names of those that were only inlined */
    GHashTable *clashes;  /* the names that several of those have */
} Functions;

/* Adds to the function of that name, unless that is another. */
static bool add_function(GTree *index, const char *name, const Instance *from)
{
    Instance *function = g_tree_lookup(index, name);
    if (!function) {
        function = instance_new(name, from->file, from->decl_line);
        g_tree_insert(index, (void *)function->name, function);
    }
    /* Units may spell the path of one header differently. */
    bool is_same = function->decl_line == from->decl_line &&
                   strcmp(basename(function->file), basename(from->file)) == 0;
    if (is_same)
        instance_add(function, from);
    return is_same;
}

/*
 * A call that was inlined in the profiled build may stay a call in the next one, at least until GCC
 * has read the profile: always so if LTO inlined it. Its counts would be lost, so the function gets
 * them too. But DWARF has one name for all local lambdas, and for the overloads of a static
 * function, and GCC would give the counts of one to all.
 */
static void outline(const Functions *functions, const Instance *instance)
{
    for (guint i = 0; i < instance->inlined->len; i++) {
        const Instance *callee = instance->inlined->pdata[i];
        if (callee->head == 0)
            continue;
        void *name = (void *)callee->name;
        if (!g_tree_lookup(functions->index, name))
            g_hash_table_add(functions->outlined, name);
        if (!add_function(functions->index, name, callee) &&
            g_hash_table_contains(functions->outlined, name))
            g_hash_table_add(functions->clashes, name);
        outline(functions, callee);
    }
}

/*
 * In a class with virtual bases, the variant for a complete object has a body of its own, and DWARF
 * does not tell which was inlined. In any other class GCC passes over that variant, but would count
 * the calls that it inlines a second time.
 */
static void outline_complete_variants(GTree *index, const Instance *instance)
{
    for (guint i = 0; i < instance->inlined->len; i++) {
        const Instance *callee = instance->inlined->pdata[i];
        outline_complete_variants(index, callee);
        if (callee->head == 0 || variant_of_name(callee->name) != VARIANT_BASE)
            continue;
        g_autoptr(GPtrArray) no_calls = g_ptr_array_new();
        Instance own_lines = *callee;
        own_lines.inlined = no_calls;
        add_function(index, variant_name(callee->name, VARIANT_COMPLETE), &own_lines);
    }
}

/*
 * GCC 12.2 divides by zero when it vectorizes a loop that has a block with a count of 0. A count of
 * 1 is as cold. Inlined copies that never ran stay at 0, or their total would force the inlining.
 */
static void avoid_zeros(Instance *instance)
{
    for (guint i = 0; instance->head > 0 && i < instance->lines->len; i++) {
        LineCount *line = &g_array_index(instance->lines, LineCount, i);
        line->count = MAX(line->count, 1);
    }
    for (guint i = 0; i < instance->inlined->len; i++)
        avoid_zeros(instance->inlined->pdata[i]);
}

static void drop_function(void *name, void *value G_GNUC_UNUSED, void *index)
{
    Instance *function = g_tree_lookup(index, name);
    g_tree_remove(index, name);
    instance_free(function);
}

static gboolean collect(void *name G_GNUC_UNUSED, void *function, void *functions)
{
    g_ptr_array_add(functions, function);
    return FALSE;
}

GPtrArray *afdo_shape(const GPtrArray *functions, unsigned gcc_version)
{
    g_autoptr(GTree) index = g_tree_new((GCompareFunc)strcmp);
    g_autoptr(GPtrArray) fitted = g_ptr_array_new_with_free_func((GDestroyNotify)instance_free);
    for (guint i = 0; i < functions->len; i++) {
        Instance *function = fit(functions->pdata[i], gcc_version);
        g_ptr_array_add(fitted, function);
        const char *name = name_for_gcc(function->name, gcc_version);
        if (name)
            add_function(index, name, function);
    }
    g_autoptr(GHashTable) outlined = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) clashes = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < fitted->len; i++) {
        if (gcc_version < FIRST_GCC_THAT_OUTLINES)
            outline(&(Functions){index, outlined, clashes}, fitted->pdata[i]);
        else
            outline_complete_variants(index, fitted->pdata[i]);
    }
    g_hash_table_foreach(clashes, drop_function, index);
    GPtrArray *result = g_ptr_array_new_with_free_func((GDestroyNotify)instance_free);
    g_tree_foreach(index, collect, result);
    for (guint i = 0; gcc_version == 12 && i < result->len; i++)
        avoid_zeros(result->pdata[i]);
    return result;
}
