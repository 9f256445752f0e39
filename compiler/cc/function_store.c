/*
 * The store is a text of sorted lines with tabs between their fields, as the index is. A function's
 * key is its name and then its file, or only its name if a header defines it: a call does not say
 * where its target is defined.
 *
 * The linker keeps one copy of a function from a header, and the profile has it under that unit. An
 * edit may make another source the first to have a copy, so all C++ sources get the hottest ones.
 */
#include "compiler/cc/function_store.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/compare.h"
#include "base/sorted_lines.h"
#include "base/syntax.h"
#include "compiler/cc/remap.h"
#include "compiler/formats/llvm.h"
#include "compiler/probes/probe_counts.h"

#define HEADER "H\t"
#define BY_LINE "L\t"
#define BY_PROBE "P\t"
#define KEY_OF_SOURCE "S\t"
#define HOT_KEY "T\t"
#define PEAK_NAME "elsewhere$peak"

enum {
    HOT_FUNCTIONS_OF_HEADERS = 100,
};

static char *key_of(const char *name, const char *file)
{
    return g_strconcat(name, "\t", source_is_compiled_alone(file) ? file : "", NULL);
}

static void put_count(GString *text, uint64_t count)
{
    char digits[sizeof "\t18446744073709551615"], *at = digits + sizeof digits;
    do
        *--at = (char)('0' + count % 10);
    while (count /= 10);
    *--at = '\t';
    g_string_append_len(text, at, digits + sizeof digits - at);
}

static void put_text(GString *text, const char *word)
{
    g_string_append(g_string_append_c(text, '\t'), word);
}

typedef struct {
    GPtrArray *lines;
    GHashTable *sources; /* the set of those that have code in the function at hand */
    Producer reader;
    uint64_t peak;
} Writer;

static void put_instance(Writer *writer, GString *text, const FunctionInstance *instance)
{
    /* GCC gives a function the counts of its inlined copies too. */
    if (writer->reader == PRODUCER_GCC && source_is_compiled_alone(instance->file))
        g_hash_table_add(writer->sources, (void *)instance->file);
    put_text(text, instance->name);
    put_text(text, instance->file);
    const uint64_t counts[] = {
        instance->decl_line,  instance->call.line, instance->call.discriminator,
        instance->head,       instance->bytes,     instance->checksum,
        instance->is_context, instance->lines->len};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        put_count(text, counts[i]);
    for (guint i = 0; i < instance->lines->len; i++) {
        const LineCount *line = &g_array_index(instance->lines, LineCount, i);
        writer->peak = MAX(writer->peak, line->count);
        put_count(text, line->location.line);
        put_count(text, line->location.discriminator);
        put_count(text, line->count);
        put_count(text, line->targets ? line->targets->len : 0);
        for (guint j = 0; line->targets && j < line->targets->len; j++) {
            const CallTarget *target = &g_array_index(line->targets, CallTarget, j);
            put_text(text, target->name);
            put_count(text, target->count);
            put_count(text, target->indirect);
        }
    }
    put_count(text, instance->inlined->len);
    for (guint i = 0; i < instance->inlined->len; i++)
        put_instance(writer, text, instance->inlined->pdata[i]);
}

static void put_function(Writer *writer, const char *kind, const ProfiledFunction *function)
{
    g_autofree char *key = key_of(function->body->name, function->body->file);
    GString *text = g_string_append(g_string_new(kind), key);
    put_text(text, function->unit);
    put_count(text, function->is_folded);
    put_count(text, function->producer);
    g_hash_table_add(writer->sources, (void *)function->unit);
    if (source_is_compiled_alone(function->body->file))
        g_hash_table_add(writer->sources, (void *)function->body->file);
    put_instance(writer, text, function->body);
    g_ptr_array_add(writer->lines, g_string_free(text, FALSE));
    GHashTableIter each;
    g_hash_table_iter_init(&each, writer->sources);
    for (void *source; g_hash_table_iter_next(&each, &source, NULL);
         g_hash_table_iter_remove(&each))
        g_ptr_array_add(writer->lines, g_strconcat(KEY_OF_SOURCE, source, "\t", key, NULL));
}

typedef struct {
    const char *name;
    uint64_t total;
} Ranked;

static int hottest_first(const void *left, const void *right)
{
    return COMPARE(((const Ranked *)right)->total, ((const Ranked *)left)->total);
}

static void put_hot_keys(GPtrArray *lines, const ModuleProfile *profile)
{
    g_autoptr(GArray) ranked = g_array_new(FALSE, FALSE, sizeof(Ranked));
    FOR_EACH_PROFILED_FUNCTION (function, profile)
        if (!source_is_compiled_alone(function->body->file))
            g_array_append_vals(ranked,
                                &(Ranked){function->body->name, instance_total(function->body)}, 1);
    g_array_sort(ranked, hottest_first);
    for (guint i = 0; i < MIN(ranked->len, HOT_FUNCTIONS_OF_HEADERS); i++)
        g_ptr_array_add(lines,
                        g_strconcat(HOT_KEY, g_array_index(ranked, Ranked, i).name, "\t", NULL));
}

GBytes *function_store_write(const ModuleProfile *profile, Producer reader)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) sources = g_hash_table_new(NULL, NULL);
    Writer writer = {lines, sources, reader, 0};
    FOR_EACH_PROFILED_FUNCTION (function, profile)
        put_function(&writer, BY_LINE, function);
    bool has_probes = reader != PRODUCER_GCC && llvm_prefers_probes(profile);
    if (has_probes)
        FOR_EACH_PROFILED_FUNCTION (function, profile->probes)
            put_function(&writer, BY_PROBE, function);
    put_hot_keys(lines, profile);
    g_ptr_array_add(lines, g_strdup_printf(HEADER "%a\t%" PRIu64 "\t%d\t%d\t%s", profile->scale,
                                           writer.peak, has_probes,
                                           has_probes && profile->probes->is_in_order,
                                           profile->module->path));
    return sorted_lines_join(lines);
}

typedef struct {
    GHashTable *seen; /* owns the keys */
    GPtrArray *keys;  /* in the order in which they were found */
} Wanted;

static void want(Wanted *wanted, const char *name, const char *file)
{
    g_autofree char *key = file ? key_of(name, file) : g_strdup(name);
    if (g_hash_table_contains(wanted->seen, key))
        return;
    g_ptr_array_add(wanted->keys, key);
    g_hash_table_add(wanted->seen, g_steal_pointer(&key));
}

static void want_keys(Wanted *wanted, GPtrArray *keys)
{
    for (guint i = 0; i < keys->len; i++)
        want(wanted, keys->pdata[i], NULL);
    g_ptr_array_unref(keys);
}

static FunctionInstance *take_instance(char **fields, Wanted *wanted)
{
    const char *name = field_take_text(fields), *file = field_take_text(fields);
    FunctionInstance *instance = instance_new(name, file, field_take_count(fields));
    want(wanted, name, "");
    instance->call.line = field_take_count(fields);
    instance->call.discriminator = field_take_count(fields);
    instance->head = field_take_count(fields);
    instance->bytes = field_take_count(fields);
    instance->checksum = field_take_count(fields);
    instance->is_context = field_take_count(fields);
    for (uint64_t lines = field_take_count(fields); lines > 0 && *fields; lines--) {
        LineLocation location = {field_take_count(fields), 0};
        location.discriminator = field_take_count(fields);
        LineCount *line = instance_line(instance, location);
        line->count = field_take_count(fields);
        for (uint64_t targets = field_take_count(fields); targets > 0 && *fields; targets--) {
            CallTarget target = {.name = field_take_text(fields)};
            target.count = field_take_count(fields);
            target.indirect = field_take_count(fields);
            line_add_target(line, target);
            want(wanted, target.name, "");
        }
    }
    for (uint64_t calls = field_take_count(fields); calls > 0 && *fields; calls--)
        g_ptr_array_add(instance->inlined, take_instance(fields, wanted));
    return instance;
}

static void read_functions(GBytes *store, const char *kind, const char *key, GArray *functions,
                           Wanted *wanted)
{
    g_autoptr(GPtrArray) lines = sorted_lines_find(store, "%s%s\t", kind, key);
    for (guint i = 0; i < lines->len; i++) {
        char *fields = lines->pdata[i];
        ProfiledFunction function = {.unit = field_take_text(&fields)};
        function.is_folded = field_take_count(&fields);
        function.producer = (Producer)field_take_count(&fields);
        function.body = take_instance(&fields, wanted);
        g_array_append_val(functions, function);
    }
}

static void add_peak(GArray *functions, uint64_t peak)
{
    ProfiledFunction function = {instance_new(PEAK_NAME, "", 0), "", false, PRODUCER_UNKNOWN};
    instance_line(function.body, (LineLocation){1, 0})->count = function.body->bytes = peak;
    g_array_append_val(functions, function);
}

/* A function that has moved here from another file. The remapping would hide any namesake. */
static bool has_moved_to(const SourceMatch *source, const IndexEntry *entry)
{
    return entry->unit != source->unit && entry->file != source->unit && !entry->has_namesake &&
           !name_clashes(entry, source->definitions);
}

static bool may_be_cxx(const SourceMatch *source)
{
    return !g_str_has_suffix(source->path, ".c");
}

uint64_t function_store_hash_part(const SourceMatch *source, uint64_t seed)
{
    g_autoptr(GString) text = g_string_new(source->unit);
    for (guint i = 0; i < source->entries->len; i++) {
        const IndexEntry *entry = source->entries->pdata[i];
        if (has_moved_to(source, entry))
            put_text(text, entry->name);
    }
    return XXH3_64bits_withSeed(text->str, text->len, seed + may_be_cxx(source));
}

ModuleProfile *function_store_read_part(GBytes *store, const SourceMatch *source)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    Wanted wanted = {seen, keys};
    if (source->unit)
        want_keys(&wanted, sorted_lines_find(store, KEY_OF_SOURCE "%s\t", source->unit));
    if (may_be_cxx(source))
        want_keys(&wanted, sorted_lines_find(store, HOT_KEY));
    for (guint i = 0; i < source->entries->len; i++) {
        const IndexEntry *entry = source->entries->pdata[i];
        if (has_moved_to(source, entry))
            want(&wanted, entry->name, entry->file);
    }

    g_autoptr(GPtrArray) header = sorted_lines_find(store, HEADER);
    char *fields = header->len > 0 ? header->pdata[0] : NULL;
    ModuleProfile *part = module_profile_new();
    part->scale = field_take_number(&fields) ?: 1;
    uint64_t peak = field_take_count(&fields);
    part->probes = field_take_count(&fields) ? probe_counts_new() : NULL;
    bool is_in_order = field_take_count(&fields);
    part->module = module_new(field_take_text(&fields), "", "");
    for (guint i = 0; i < keys->len; i++) {
        read_functions(store, BY_LINE, keys->pdata[i], part->functions, &wanted);
        if (part->probes)
            read_functions(store, BY_PROBE, keys->pdata[i], part->probes->functions, &wanted);
    }
    add_peak(part->functions, peak);
    module_profile_sort(part);
    if (part->probes) {
        part->probes->is_in_order = is_in_order;
        add_peak(part->probes->functions, peak);
        probe_counts_sort(part->probes);
    }
    return part;
}
