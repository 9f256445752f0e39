/*
 * The counts are first rearranged into what the given version of GCC will read correctly and use
 * well, and then encoded. docs/formats.md describes the layouts. GCC's reader is
 * gcc/auto-profile.cc.
 */
#include "compiler/formats/afdo.h"

#include <string.h>

#include "base/compare.h"
#include "base/error.h"
#include "binary/elf/names.h"
#include "compiler/lines/discriminators.h"

#define MAGIC 0x67636461
#define TAG_SUMMARY 0xa8000000
#define TAG_NAMES 0xaa000000
#define TAG_FUNCTIONS 0xac000000
#define TAG_MODULES 0xae000000
#define NO_FILE UINT32_MAX

enum {
    FIRST_GCC_WITH_DISCRIMINATORS = 13,
    FIRST_GCC_THAT_OUTLINES = 16, /* it gives the counts of inlined calls to the callee by itself */
    FIRST_GCC_OF_LAYOUT_3 = 16,
    INDIRECT_CALL_HISTOGRAM = 3,
    MILLION = 1000000,
};

/* Fails if the format's 16 bits for each half cannot hold it. */
static bool fit_location(const FunctionInstance *instance, unsigned gcc_version,
                         LineLocation *location)
{
    if (gcc_version < FIRST_GCC_WITH_DISCRIMINATORS)
        location->discriminator = 0;
    int64_t offset = (int64_t)location->line - instance->decl_line;
    return location->line != 0 && offset > INT16_MIN && offset <= INT16_MAX &&
           location->discriminator <= UINT16_MAX;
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

/* DWARF gives an inlined constructor its unified name (C4), but GCC 16 looks for C2. */
static const char *inlined_name_for_gcc(const char *name, unsigned gcc_version)
{
    if (gcc_version >= FIRST_GCC_THAT_OUTLINES && variant_of_name(name) == VARIANT_UNIFIED)
        return variant_name(name, VARIANT_BASE);
    return name_for_gcc(name, gcc_version);
}

/* Direct calls are left out, since GCC takes every target on a line for an indirect call's. */
static void copy_targets(LineCount *line, const LineCount *from, unsigned gcc_version)
{
    for (guint i = 0; from->targets && i < from->targets->len; i++) {
        CallTarget target = g_array_index(from->targets, CallTarget, i);
        target.name = name_for_gcc(target.name, gcc_version);
        if (target.indirect && target.name)
            line_add_target(line, target);
    }
}

static FunctionInstance *fit(const FunctionInstance *from, unsigned gcc_version)
{
    FunctionInstance *instance = instance_new(from->name, from->file, from->decl_line);
    instance->head = from->head;
    for (guint i = 0; i < from->lines->len; i++) {
        const LineCount *source = &g_array_index(from->lines, LineCount, i);
        LineLocation location = source->location;
        if (!fit_location(from, gcc_version, &location))
            continue;
        LineCount *line = instance_line(instance, location);
        line->count = MAX(line->count, source->count);
        copy_targets(line, source, gcc_version);
    }
    for (guint i = 0; i < from->inlined->len; i++) {
        const FunctionInstance *source = from->inlined->pdata[i];
        LineLocation call = source->call;
        const char *name = inlined_name_for_gcc(source->name, gcc_version);
        if (!fit_location(from, gcc_version, &call) || !name)
            continue;
        g_autoptr(FunctionInstance) callee = fit(source, gcc_version);
        instance_merge(instance_inlined(instance, call, name, source->file, source->decl_line),
                       callee, JOIN_SUM);
    }
    return instance;
}

/* The functions of the file, by name. */
typedef struct {
    GTree *index;         /* owns each FunctionInstance */
    GHashTable *outlined; /* the names of those that were only inlined */
    GHashTable *clashes;  /* the names that several of those have */
} Functions;

/* Adds the counts to the function of that name. Fails if that is a different definition. */
static bool add_function(GTree *index, const char *name, const FunctionInstance *from)
{
    FunctionInstance *function = g_tree_lookup(index, name);
    if (!function) {
        function = instance_new(name, from->file, from->decl_line);
        g_tree_insert(index, (void *)function->name, function);
    }
    /* Units may spell the path of one header differently. */
    bool is_same = function->decl_line == from->decl_line &&
                   strcmp(basename(function->file), basename(from->file)) == 0;
    if (is_same)
        instance_merge(function, from, JOIN_SUM);
    return is_same;
}

/*
 * A call that was inlined in the profiled build may stay a call in the next one, at least until GCC
 * has read the profile: always so if LTO inlined it. Its counts would be lost, so the function gets
 * them too. But DWARF has one name for all local lambdas, and for the overloads of a static
 * function, and GCC would give the counts of one to all.
 */
static void outline(const Functions *functions, const FunctionInstance *instance)
{
    for (guint i = 0; i < instance->inlined->len; i++) {
        const FunctionInstance *callee = instance->inlined->pdata[i];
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
static void outline_complete_variants(GTree *index, const FunctionInstance *instance)
{
    for (guint i = 0; i < instance->inlined->len; i++) {
        const FunctionInstance *callee = instance->inlined->pdata[i];
        outline_complete_variants(index, callee);
        if (callee->head == 0 || variant_of_name(callee->name) != VARIANT_BASE)
            continue;
        g_autoptr(GPtrArray) no_calls = g_ptr_array_new();
        FunctionInstance own_lines = *callee;
        own_lines.inlined = no_calls;
        add_function(index, variant_name(callee->name, VARIANT_COMPLETE), &own_lines);
    }
}

/*
 * GCC 12.2 divides by zero when it vectorizes a loop that has a block with a count of 0. A count of
 * 1 is as cold. Inlined copies that never ran stay at 0, or their total would force the inlining.
 */
static void avoid_zeros(FunctionInstance *instance)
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
    FunctionInstance *function = g_tree_lookup(index, name);
    g_tree_remove(index, name);
    instance_free(function);
}

static gboolean collect(void *name G_GNUC_UNUSED, void *function, void *functions)
{
    g_ptr_array_add(functions, function);
    return FALSE;
}

/* Takes and returns functions that are sorted by name. The result owns its elements. */
static GPtrArray *rearrange(const GPtrArray *functions, unsigned gcc_version)
{
    g_autoptr(GTree) index = g_tree_new((GCompareFunc)strcmp);
    g_autoptr(GPtrArray) fitted = g_ptr_array_new_with_free_func((GDestroyNotify)instance_free);
    for (guint i = 0; i < functions->len; i++) {
        FunctionInstance *function = fit(functions->pdata[i], gcc_version);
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

/* GCC has room for exactly this many. */
static const uint32_t percentiles[16] = {10000,  100000, 200000, 300000, 400000, 500000,
                                         600000, 700000, 800000, 900000, 950000, 990000,
                                         999000, 999900, 999990, 999999};

typedef struct {
    GByteArray *bytes;
    GPtrArray *names;
    GHashTable *name_indices;
    GArray *counts; /* uint64_t, of every line */
} Encoder;

static void put_word(GByteArray *bytes, uint32_t value)
{
    value = GUINT32_TO_LE(value);
    g_byte_array_append(bytes, (const guint8 *)&value, sizeof value);
}

static void put_count(GByteArray *bytes, uint64_t value)
{
    put_word(bytes, (uint32_t)value);
    put_word(bytes, (uint32_t)(value >> 32));
}

/* GCC skips the length. */
static void put_section(GByteArray *bytes, uint32_t tag)
{
    put_word(bytes, tag);
    put_word(bytes, 0);
}

static uint32_t name_index(Encoder *encoder, const char *name)
{
    void *index;
    if (!g_hash_table_lookup_extended(encoder->name_indices, name, NULL, &index)) {
        index = GUINT_TO_POINTER(encoder->names->len);
        g_ptr_array_add(encoder->names, (void *)name);
        g_hash_table_insert(encoder->name_indices, (void *)name, index);
    }
    return GPOINTER_TO_UINT(index);
}

/* A line above the function's own wraps round, as it does in GCC. */
static void put_location(Encoder *encoder, const FunctionInstance *instance, LineLocation location)
{
    put_word(encoder->bytes, (location.line - instance->decl_line) << 16 | location.discriminator);
}

static void put_instance(Encoder *encoder, const FunctionInstance *instance)
{
    put_word(encoder->bytes, name_index(encoder, instance->name));
    put_word(encoder->bytes, instance->lines->len);
    put_word(encoder->bytes, instance->inlined->len);
    for (guint i = 0; i < instance->lines->len; i++) {
        const LineCount *line = &g_array_index(instance->lines, LineCount, i);
        guint target_count = line->targets ? line->targets->len : 0;
        put_location(encoder, instance, line->location);
        put_word(encoder->bytes, target_count);
        put_count(encoder->bytes, line->count);
        g_array_append_val(encoder->counts, line->count);
        for (guint j = 0; j < target_count; j++) {
            const CallTarget *target = &g_array_index(line->targets, CallTarget, j);
            put_word(encoder->bytes, INDIRECT_CALL_HISTOGRAM);
            put_count(encoder->bytes, name_index(encoder, target->name));
            put_count(encoder->bytes, target->count);
        }
    }
    for (guint i = 0; i < instance->inlined->len; i++) {
        const FunctionInstance *callee = instance->inlined->pdata[i];
        put_location(encoder, instance, callee->call);
        put_instance(encoder, callee);
    }
}

static int descending(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return COMPARE(b, a);
}

/* GCC takes its threshold of hotness from this. */
static void put_summary(GByteArray *bytes, const GPtrArray *functions, GArray *line_counts)
{
    g_array_sort(line_counts, descending);
    const uint64_t *counts = (const uint64_t *)line_counts->data;
    uint64_t total = 0, largest_head = 0;
    for (guint i = 0; i < line_counts->len; i++)
        total = count_add(total, counts[i]);
    for (guint i = 0; i < functions->len; i++)
        largest_head = MAX(largest_head, ((const FunctionInstance *)functions->pdata[i])->head);

    put_word(bytes, TAG_SUMMARY);
    put_count(bytes, total);
    put_count(bytes, line_counts->len ? counts[0] : 0);
    put_count(bytes, largest_head);
    put_count(bytes, line_counts->len);
    put_count(bytes, functions->len);
    put_count(bytes, G_N_ELEMENTS(percentiles));
    uint64_t covered = 0;
    guint taken = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(percentiles); i++) {
        while ((unsigned __int128)covered * MILLION < (unsigned __int128)total * percentiles[i])
            covered = count_add(covered, counts[taken++]);
        put_word(bytes, percentiles[i]);
        put_count(bytes, taken ? counts[taken - 1] : 0);
        put_count(bytes, taken);
    }
}

/* Names are unique here, so layout 3 needs no files to tell them apart. */
static void put_names(GByteArray *bytes, const GPtrArray *names, unsigned layout)
{
    put_section(bytes, TAG_NAMES);
    if (layout == 3)
        put_word(bytes, 0);
    put_word(bytes, names->len);
    for (guint i = 0; i < names->len; i++) {
        guint size = strlen(names->pdata[i]) + 1;
        put_word(bytes, size);
        g_byte_array_append(bytes, names->pdata[i], size);
        if (layout == 3)
            put_word(bytes, NO_FILE);
    }
}

static GBytes *encode(const GPtrArray *functions, unsigned layout)
{
    g_autoptr(GByteArray) instances = g_byte_array_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GHashTable) name_indices = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    Encoder encoder = {instances, names, name_indices, counts};
    name_index(&encoder, ""); /* GCC crashes on a call target whose index is 0 */
    for (guint i = 0; i < functions->len; i++) {
        const FunctionInstance *function = functions->pdata[i];
        put_count(instances, function->head);
        if (layout == 3)
            put_count(instances, 0); /* when it first ran: not known */
        put_instance(&encoder, function);
    }

    GByteArray *bytes = g_byte_array_new();
    put_word(bytes, MAGIC);
    put_word(bytes, layout);
    put_word(bytes, 0);
    if (layout == 3)
        put_summary(bytes, functions, counts);
    put_names(bytes, names, layout);
    put_section(bytes, TAG_FUNCTIONS);
    put_word(bytes, functions->len);
    g_byte_array_append(bytes, instances->data, instances->len);
    put_section(bytes, TAG_MODULES);
    put_word(bytes, 0);
    return g_byte_array_free_to_bytes(bytes);
}

GBytes *afdo_write(const ModuleProfile *profile, unsigned gcc_version, GError **error)
{
    if (gcc_version < OLDEST_GCC) {
        fail(error, "GCC %u reads another kind of profile; use GCC %d or later", gcc_version,
             OLDEST_GCC);
        return NULL;
    }
    if (!module_profile_require_functions(profile, error))
        return NULL;
    g_autoptr(GPtrArray) by_name = module_profile_by_name(profile);
    /* Older profiles hold GCC 16's discriminators as DWARF has them. */
    for (guint i = 0; gcc_version >= FIRST_GCC_THAT_NUMBERS_COPIES && i < by_name->len; i++)
        gcc_discriminators_reduce(by_name->pdata[i]);
    g_autoptr(GPtrArray) functions = rearrange(by_name, gcc_version);
    if (functions->len == 0) {
        fail(error,
             "no function in the profile of %s has counts that GCC %u can use; record longer",
             profile->module->path, gcc_version);
        return NULL;
    }
    return encode(functions, gcc_version >= FIRST_GCC_OF_LAYOUT_3 ? 3 : 2);
}

GBytes *afdo_take_summary(GBytes *part, GBytes *whole)
{
    const size_t word = sizeof(uint32_t), count = sizeof(uint64_t), start = 3 * word;
    const size_t size = word + 6 * count + G_N_ELEMENTS(percentiles) * (word + 2 * count);
    const void *summary = g_bytes_get_region(whole, 1, start, size);
    if (!summary || memcmp(summary, &(uint32_t){GUINT32_TO_LE(TAG_SUMMARY)}, word) != 0)
        return g_bytes_ref(part);
    GByteArray *bytes = g_bytes_unref_to_array(g_bytes_ref(part));
    memcpy(bytes->data + start, summary, size);
    return g_byte_array_free_to_bytes(bytes);
}

unsigned gcc_major_version(const char *text)
{
    if (!text || !g_regex_match_simple("^\\s*\\d{1,3}(\\.\\d+)*\\s*$", text, 0, 0))
        return 0;
    return (unsigned)g_ascii_strtoull(text, NULL, 10);
}
