/*
 * The first line has the versions of GCC that marked the program, and its path. Each other line is
 * an entry, with tabs between its fields. A profile's strings are printable, so they hold neither
 * tabs nor ends of lines.
 */
#include "compiler/cc/index.h"

#include <inttypes.h>
#include <string.h>

#include "base/syntax.h"
#include "base/text.h"
#include "compiler/cc/call.h"
#include "compiler/cc/definitions.h"

char *stem_of(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    name[strcspn(name, ".")] = '\0';
    return text_printable(name);
}

static void put_entry(GString *text, const FunctionInstance *instance, const char *unit,
                      uint64_t bytes, bool has_namesake, Producer producer)
{
    g_autofree char *identifier = identifier_of(instance->name);
    g_string_append_printf(text, "%" PRIu64 "\t%d\t%d\t%s\t%s\t%s\t%s\n", bytes, has_namesake,
                           producer, instance->name, identifier, instance->file, unit);
}

/* What it adds to the nearest entry: its bytes, and those that it inlines from headers. */
static uint64_t gather_inlined(GHashTable *inlined, const FunctionInstance *instance)
{
    uint64_t bytes = instance->bytes;
    for (guint i = 0; i < instance->inlined->len; i++) {
        const FunctionInstance *callee = instance->inlined->pdata[i];
        uint64_t within = gather_inlined(inlined, callee);
        if (!source_is_compiled_alone(callee->file)) {
            bytes = count_add(bytes, within);
            continue;
        }
        g_autofree char *key = g_strconcat(callee->name, "\t", callee->file, NULL);
        FunctionInstance *sum = g_hash_table_lookup(inlined, key);
        if (!sum) {
            sum = instance_new(callee->name, callee->file, callee->decl_line);
            g_hash_table_insert(inlined, g_steal_pointer(&key), sum);
        }
        sum->bytes = count_add(sum->bytes, within);
    }
    return bytes;
}

GBytes *profile_index_write(const ModuleProfile *profile)
{
    g_autoptr(GTree) namesakes = module_profile_namesakes(profile);
    g_autoptr(GHashTable) inlined =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)instance_free);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" PRIu64 "\t%d\t%s\n", profile->marked_by, profile->probes != NULL,
                    profile->module->path);
    for (guint i = 0; i < profile->functions->len; i++) {
        const ProfiledFunction *function = &g_array_index(profile->functions, ProfiledFunction, i);
        put_entry(text, function->body, function->unit, gather_inlined(inlined, function->body),
                  g_tree_lookup(namesakes, function->body->name),
                  module_profile_producer(profile, function));
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, inlined);
    for (FunctionInstance *sum; g_hash_table_iter_next(&each, NULL, (void **)&sum);)
        put_entry(text, sum, "", sum->bytes, false, PRODUCER_UNKNOWN);
    return g_string_free_to_bytes(text);
}

static const char *take_field(char **line)
{
    return strsep(line, "\t") ?: "";
}

static void add_to_source(ProfileIndex *index, const char *source, IndexEntry *entry)
{
    GPtrArray *entries = g_hash_table_lookup(index->sources, source);
    if (!entries)
        g_hash_table_insert(index->sources, (void *)source, entries = g_ptr_array_new());
    g_ptr_array_add(entries, entry);
}

ProfileIndex *profile_index_new(char *text)
{
    ProfileIndex *index = g_new(ProfileIndex, 1);
    char *rest = text;
    GccVersions marked_by = g_ascii_strtoull(take_field(&rest), NULL, 10);
    bool has_probes = *take_field(&rest) == '1';
    *index = (ProfileIndex){
        text,
        strsep(&rest, "\n") ?: "",
        marked_by,
        has_probes,
        g_array_new(FALSE, FALSE, sizeof(IndexEntry)),
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref)};
    double all = 0;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        IndexEntry entry = {.share = g_ascii_strtod(take_field(&line), NULL)};
        entry.has_namesake = *take_field(&line) == '1';
        entry.producer = (Producer)(*take_field(&line) - '0');
        entry.name = take_field(&line);
        entry.identifier = take_field(&line);
        entry.file = take_field(&line);
        entry.unit = take_field(&line);
        g_array_append_val(index->entries, entry);
        all += entry.share;
    }
    for (guint i = 0; i < index->entries->len; i++) {
        IndexEntry *entry = &g_array_index(index->entries, IndexEntry, i);
        entry->share /= all ?: 1;
        if (*entry->unit)
            add_to_source(index, entry->unit, entry);
        if (strcmp(entry->file, entry->unit) != 0 && source_is_compiled_alone(entry->file))
            add_to_source(index, entry->file, entry);
    }
    return index;
}

void profile_index_free(ProfileIndex *index)
{
    if (!index)
        return;
    g_hash_table_unref(index->sources);
    g_array_unref(index->entries);
    g_free(index->text);
    g_free(index);
}
