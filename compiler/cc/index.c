/*
 * The index is a text of sorted lines. Each begins with a letter for its kind and a key, and has
 * tabs between its fields. A profile's strings are printable, so they hold neither tabs nor ends of
 * lines.
 */
#include "compiler/cc/index.h"

#include <inttypes.h>
#include <string.h>

#include "base/compare.h"
#include "base/json/read.h"
#include "base/sorted_lines.h"
#include "base/syntax.h"
#include "base/text.h"
#include "compiler/cc/definitions.h"
#include "compiler/sum/profile_sum.h"

#define HEADER "H\t"
#define BY_IDENTIFIER "I\t"
#define BY_SOURCE "S\t"
#define SOURCE "P\t"
#define SOURCE_BY_STEM "N\t"
#define HEAVY_SOURCE "T\t"

enum {
    HEAVY_SOURCES = 16,
};

char *stem_of(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    name[strcspn(name, ".")] = '\0';
    return text_printable(name);
}

typedef struct {
    GPtrArray *lines;
    GHashTable *sources;   /* those that have their lines */
    GHashTable *namesakes; /* the set of those names */
    double bytes;          /* of all modules */
} Writer;

static double *number_in(GHashTable *table, const char *key)
{
    double *number = g_hash_table_lookup(table, key);
    if (!number)
        g_hash_table_insert(table, (void *)key, number = g_new0(double, 1));
    return number;
}

static void put_source(Writer *writer, const char *path, const char *fields)
{
    g_ptr_array_add(writer->lines, g_strconcat(BY_SOURCE, path, "\t", fields, NULL));
    if (!g_hash_table_add(writer->sources, (void *)path))
        return;
    g_autofree char *stem = stem_of(path);
    g_ptr_array_add(writer->lines, g_strconcat(SOURCE, path, NULL));
    g_ptr_array_add(writer->lines, g_strconcat(SOURCE_BY_STEM, stem, "\t", path, NULL));
}

/* A function that was inlined comes last in its source, since less is known of it. */
static void put_entry(Writer *writer, const IndexEntry *entry)
{
    g_autofree char *identifier = identifier_of(entry->name);
    g_autofree char *fields =
        g_strdup_printf("%d\t%u\t%s\t%s\t%s\t%s\t%g\t%g\t%" PRIu64 "\t%d", entry->producer,
                        entry->module, entry->name, identifier, entry->file, entry->unit,
                        entry->share, entry->module_share, entry->marked_by, entry->has_namesake);
    g_ptr_array_add(writer->lines, g_strconcat(BY_IDENTIFIER, identifier, "\t", fields, NULL));
    if (*entry->unit)
        put_source(writer, entry->unit, fields);
    if (entry->file != entry->unit && source_is_compiled_alone(entry->file))
        put_source(writer, entry->file, fields);
}

/* What it adds to the nearest entry: its bytes, and those that it inlines from headers. */
static double gather_inlined(GHashTable *inlined, const FunctionInstance *instance)
{
    double bytes = (double)instance->bytes;
    for (guint i = 0; i < instance->inlined->len; i++) {
        const FunctionInstance *callee = instance->inlined->pdata[i];
        double within = gather_inlined(inlined, callee);
        if (!source_is_compiled_alone(callee->file)) {
            bytes += within;
            continue;
        }
        g_autofree char *key = g_strconcat(callee->name, "\t", callee->file, NULL);
        IndexEntry *sum = g_hash_table_lookup(inlined, key);
        if (!sum) {
            sum = g_new(IndexEntry, 1);
            *sum = (IndexEntry){callee->name, .file = callee->file, .unit = "",
                                .producer = PRODUCER_UNKNOWN};
            g_hash_table_insert(inlined, g_steal_pointer(&key), sum);
        }
        sum->share += within;
    }
    return bytes;
}

/* IndexEntry, whose `share` is a number of bytes. */
static GArray *list_entries(const ModuleProfile *profile, GHashTable *namesakes)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(IndexEntry));
    g_autoptr(GHashTable) inlined = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    FOR_EACH_PROFILED_FUNCTION (function, profile) {
        const FunctionInstance *body = function->body;
        IndexEntry entry = {body->name,
                            .file = body->file,
                            .unit = function->unit,
                            .share = gather_inlined(inlined, body),
                            .has_namesake = g_hash_table_contains(namesakes, body->name),
                            .producer = module_profile_producer(profile, function)};
        g_array_append_val(entries, entry);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, inlined);
    for (void *entry; g_hash_table_iter_next(&each, NULL, &entry);)
        g_array_append_vals(entries, entry, 1);
    return entries;
}

static int heaviest_first(const void *left, const void *right, void *weights)
{
    return COMPARE(*number_in(weights, right), *number_in(weights, left)) ?: strcmp(left, right);
}

static void put_module(Writer *writer, const ModuleProfile *profile, unsigned number)
{
    g_autoptr(GArray) entries = list_entries(profile, writer->namesakes);
    g_autoptr(GHashTable) weights = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    double bytes = module_profile_bytes_with_lines(profile, true);
    for (guint i = 0; i < entries->len; i++) {
        IndexEntry entry = g_array_index(entries, IndexEntry, i);
        *number_in(weights, *entry.unit ? entry.unit : entry.file) += entry.share;
        entry.module_share = entry.share / (bytes ?: 1);
        entry.share /= writer->bytes ?: 1;
        entry.module = number;
        entry.marked_by = profile->marked_by;
        put_entry(writer, &entry);
    }
    g_autoptr(GList) sources =
        g_list_sort_with_data(g_hash_table_get_keys(weights), heaviest_first, weights);
    const GList *source = sources;
    for (int i = 0; source && i < HEAVY_SOURCES; i++, source = source->next)
        g_ptr_array_add(writer->lines, g_strconcat(HEAVY_SOURCE, source->data, NULL));
}

static GHashTable *list_namesakes(const GPtrArray *modules)
{
    GHashTable *namesakes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) bodies = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < modules->len; i++)
        FOR_EACH_PROFILED_FUNCTION (function, (const ModuleProfile *)modules->pdata[i]) {
            FunctionInstance *body = function->body,
                             *other = g_hash_table_lookup(bodies, body->name);
            if (other && !instance_same_definition(body, other))
                g_hash_table_add(namesakes, (void *)body->name);
            g_hash_table_insert(bodies, (void *)body->name, body);
        }
    return namesakes;
}

GBytes *profile_index_write(const GPtrArray *modules)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) sources = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) namesakes = list_namesakes(modules);
    Writer writer = {lines, sources, namesakes, 0};
    ProfileIndex all = {.program = ((const ModuleProfile *)modules->pdata[0])->module->path};
    for (guint i = 0; i < modules->len; i++) {
        const ModuleProfile *profile = modules->pdata[i];
        writer.bytes += module_profile_bytes_with_lines(profile, true);
        all.functions += profile->functions->len;
        all.marked_by |= profile->marked_by;
        all.has_probes |= profile->probes != NULL;
        all.has_counts |= profile->blocks->len > 0;
        all.has_loops |= json_list_length(profile->loops) > 0;
    }
    for (guint i = 0; i < modules->len; i++)
        put_module(&writer, modules->pdata[i], i);
    g_ptr_array_add(lines,
                    g_strdup_printf(HEADER "%u\t%u\t%" PRIu64 "\t%d\t%d\t%d\t%d\t%s", modules->len,
                                    all.functions, all.marked_by, all.has_probes, all.has_counts,
                                    all.has_loops, profiles_mix_weightings(modules), all.program));
    return sorted_lines_join(lines);
}

static IndexEntry *read_entry(char *fields)
{
    IndexEntry *entry = g_new(IndexEntry, 1);
    entry->producer = (Producer)field_take_count(&fields);
    entry->module = field_take_count(&fields);
    entry->name = field_take_text(&fields);
    entry->identifier = field_take_text(&fields);
    entry->file = field_take_text(&fields);
    entry->unit = field_take_text(&fields);
    entry->share = field_take_number(&fields);
    entry->module_share = field_take_number(&fields);
    entry->marked_by = field_take_count(&fields);
    entry->has_namesake = field_take_count(&fields);
    return entry;
}

/* With a NULL key, those of every key. */
static const GPtrArray *find_entries(const ProfileIndex *index, const char *kind, const char *key)
{
    g_autofree char *prefix = g_strconcat(kind, key, "\t", NULL);
    GPtrArray *entries = g_hash_table_lookup(index->answers, prefix);
    if (entries)
        return entries;
    g_autoptr(GPtrArray) lines = sorted_lines_find(index->text, "%s", prefix);
    entries = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < lines->len; i++) {
        char *fields = lines->pdata[i];
        if (!key)
            strsep(&fields, "\t");
        g_ptr_array_add(entries, read_entry(fields));
    }
    g_hash_table_insert(index->answers, g_steal_pointer(&prefix), entries);
    return entries;
}

const GPtrArray *profile_index_of_source(const ProfileIndex *index, const char *path)
{
    return find_entries(index, BY_SOURCE, path);
}

const GPtrArray *profile_index_of_identifier(const ProfileIndex *index, const char *identifier)
{
    return find_entries(index, BY_IDENTIFIER, identifier);
}

const GPtrArray *profile_index_all(const ProfileIndex *index)
{
    return find_entries(index, BY_IDENTIFIER, NULL);
}

GPtrArray *profile_index_sources_of_stem(const ProfileIndex *index, const char *stem)
{
    return sorted_lines_find(index->text, SOURCE_BY_STEM "%s\t", stem);
}

GPtrArray *profile_index_heaviest_sources(const ProfileIndex *index)
{
    return sorted_lines_find(index->text, HEAVY_SOURCE);
}

GPtrArray *profile_index_sources_below(const ProfileIndex *index, const char *folder)
{
    return sorted_lines_find(index->text, SOURCE "%s%s", folder,
                             g_str_has_suffix(folder, "/") ? "" : "/");
}

ProfileIndex *profile_index_new(GBytes *text)
{
    ProfileIndex *index = g_new0(ProfileIndex, 1);
    index->text = text;
    index->answers =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) header = sorted_lines_find(text, HEADER);
    char *fields = header->len > 0 ? header->pdata[0] : NULL;
    index->modules = field_take_count(&fields);
    index->functions = field_take_count(&fields);
    index->marked_by = field_take_count(&fields);
    index->has_probes = field_take_count(&fields);
    index->has_counts = field_take_count(&fields);
    index->has_loops = field_take_count(&fields);
    index->mixes_weightings = field_take_count(&fields);
    index->program = field_take_text(&fields);
    return index;
}

void profile_index_free(ProfileIndex *index)
{
    if (!index)
        return;
    g_hash_table_unref(index->answers);
    g_bytes_unref(index->text);
    g_free(index);
}
