/*
 * A header, a table of sections, and the sections. Clang reads the names and the offsets, and then
 * only the functions that its source names. The summary is that of all functions, so each source
 * has the same idea of what is hot. LLVM's SampleProfWriter.cpp is the reference.
 *
 * Names are kept as text, not as hashes, because Clang needs them to follow a renamed function.
 */
#include "compiler/formats/llvm_binary.h"

#include <string.h>

#include "compiler/profile/count_summary.h"

#define MAGIC UINT64_C(0x5350524f46343204) /* "SPROF42", and the number of this form */

enum {
    VERSION = 103,
    NAMES_MAY_BE_UNIQUE = 1 << 2,
    METADATA_HAS_CHECKSUMS = 1 << 0,
    METADATA_HAS_ATTRIBUTES = 1 << 1,
    OWN_FLAGS_SHIFT = 32,
};

/* In the order in which they are read. */
typedef enum {
    SUMMARY,
    NAMES,
    OFFSETS,
    BODIES,
    METADATA,
    SECTION_COUNT,
} Section;

static const struct {
    uint64_t type, flags;
} section_kinds[SECTION_COUNT] = {
    [SUMMARY] = {1, 0},
    [NAMES] = {2, NAMES_MAY_BE_UNIQUE},
    [OFFSETS] = {4, 0},
    [BODIES] = {32, 0},
    [METADATA] = {5, METADATA_HAS_CHECKSUMS | METADATA_HAS_ATTRIBUTES},
};

static const uint32_t cutoffs[] = {10000,  100000, 200000, 300000, 400000, 500000, 600000, 700000,
                                   800000, 900000, 950000, 990000, 999000, 999900, 999990, 999999};

typedef struct {
    GString *sections[SECTION_COUNT];
    GHashTable *indices; /* from an interned name to its index plus 1 */
} Writer;

static void put_number(GString *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        g_string_append_c(out, (char)(number | 0x80));
    g_string_append_c(out, (char)number);
}

static void put_name(Writer *writer, GString *out, const char *name)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(writer->indices, name));
    if (!number) {
        number = g_hash_table_size(writer->indices) + 1;
        g_hash_table_insert(writer->indices, (void *)name, GUINT_TO_POINTER(number));
        g_string_append_len(writer->sections[NAMES], name, (gssize)strlen(name) + 1);
    }
    put_number(out, number - 1);
}

static void put_location(GString *out, LineLocation location)
{
    put_number(out, location.line);
    put_number(out, location.discriminator);
}

static void put_line(Writer *writer, GString *out, const LineCount *line)
{
    put_location(out, line->location);
    put_number(out, line->count);
    guint targets = line->targets ? line->targets->len : 0;
    put_number(out, targets);
    for (guint i = 0; i < targets; i++) {
        put_name(writer, out, g_array_index(line->targets, CallTarget, i).name);
        put_number(out, g_array_index(line->targets, CallTarget, i).count);
    }
}

/* The metadata is a second tree of the same shape. */
static void put_instance(Writer *writer, const FunctionInstance *instance)
{
    GString *body = writer->sections[BODIES], *metadata = writer->sections[METADATA];
    put_name(writer, body, instance->name);
    put_number(body, instance->bytes);
    put_number(body, instance->lines->len);
    for (guint i = 0; i < instance->lines->len; i++)
        put_line(writer, body, &g_array_index(instance->lines, LineCount, i));
    put_number(body, instance->inlined->len);

    put_name(writer, metadata, instance->name);
    put_number(metadata, instance->checksum);
    put_number(metadata, instance->is_context ? LLVM_DUPLICATED_INTO_BASE : 0);
    put_number(metadata, instance->inlined->len);
    for (guint i = 0; i < instance->inlined->len; i++) {
        const FunctionInstance *callee = instance->inlined->pdata[i];
        put_location(body, callee->call);
        put_location(metadata, callee->call);
        put_instance(writer, callee);
    }
}

static void put_summary(GString *out, const GPtrArray *functions)
{
    g_auto(CountSummary) summary = count_summary_new();
    uint64_t most_calls = 0, highest = 0;
    for (guint i = 0; i < functions->len; i++) {
        const FunctionInstance *function = functions->pdata[i];
        count_summary_add(&summary, function);
        most_calls = MAX(most_calls, function->head);
    }
    for (guint i = 0; i < summary.counts->len; i++)
        highest = MAX(highest, g_array_index(summary.counts, uint64_t, i));
    const uint64_t totals[] = {summary.total,       highest,        most_calls,
                               summary.counts->len, functions->len, G_N_ELEMENTS(cutoffs)};
    for (size_t i = 0; i < G_N_ELEMENTS(totals); i++)
        put_number(out, totals[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(cutoffs); i++) {
        CountCutoff cutoff = count_summary_cutoff(&summary, cutoffs[i]);
        put_number(out, cutoffs[i]);
        put_number(out, cutoff.least);
        put_number(out, cutoff.number);
    }
}

static GBytes *join_sections(const Writer *writer, uint64_t count)
{
    GString *out = g_string_new(NULL);
    put_number(out, MAGIC);
    put_number(out, VERSION);
    g_string_append_len(out, (const char *)&count, sizeof count);
    uint64_t entry[4], offset = out->len + count * sizeof entry;
    for (size_t i = 0; i < count; i++) {
        entry[0] = section_kinds[i].type;
        entry[1] = section_kinds[i].flags << OWN_FLAGS_SHIFT;
        entry[2] = offset;
        offset += entry[3] = writer->sections[i]->len;
        g_string_append_len(out, (const char *)entry, sizeof entry);
    }
    for (size_t i = 0; i < count; i++)
        g_string_append_len(out, writer->sections[i]->str, (gssize)writer->sections[i]->len);
    return g_string_free_to_bytes(out);
}

GBytes *llvm_binary_write(const GPtrArray *functions, bool by_probe)
{
    g_autoptr(GHashTable) indices = g_hash_table_new(NULL, NULL);
    Writer writer = {.indices = indices};
    for (size_t i = 0; i < SECTION_COUNT; i++)
        writer.sections[i] = g_string_new(NULL);
    put_summary(writer.sections[SUMMARY], functions);
    put_number(writer.sections[OFFSETS], functions->len);
    for (guint i = 0; i < functions->len; i++) {
        const FunctionInstance *function = functions->pdata[i];
        put_name(&writer, writer.sections[OFFSETS], function->name);
        put_number(writer.sections[OFFSETS], writer.sections[BODIES]->len);
        put_number(writer.sections[BODIES], function->head);
        put_instance(&writer, function);
    }
    g_autoptr(GString) name_count = g_string_new(NULL);
    put_number(name_count, g_hash_table_size(indices));
    g_string_prepend_len(writer.sections[NAMES], name_count->str, (gssize)name_count->len);

    GBytes *bytes = join_sections(&writer, by_probe ? SECTION_COUNT : METADATA);
    for (size_t i = 0; i < SECTION_COUNT; i++)
        g_string_free(writer.sections[i], TRUE);
    return bytes;
}

/* Sections may lie in any order, so the new one goes to the end. */
GBytes *llvm_binary_take_summary(GBytes *part, GBytes *whole)
{
    g_autoptr(GString) header = g_string_new(NULL);
    put_number(header, MAGIC);
    put_number(header, VERSION);
    uint64_t entry[4];
    size_t at = header->len + sizeof(uint64_t) + SUMMARY * sizeof entry, size = 0;
    const char *from = g_bytes_get_data(whole, &size);
    if (size < at + sizeof entry)
        return g_bytes_ref(part);
    memcpy(entry, from + at, sizeof entry);
    size_t start = MIN(entry[2], size);
    entry[2] = g_bytes_get_size(part);
    GString *out = g_string_new_len(g_bytes_get_data(part, NULL), (gssize)entry[2]);
    g_string_append_len(out, from + start, (gssize)MIN(entry[3], size - start));
    memcpy(out->str + at, entry, sizeof entry);
    return g_string_free_to_bytes(out);
}
