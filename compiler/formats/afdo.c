/* docs/formats.md describes the layouts. GCC's reader is gcc/auto-profile.cc. */
#include "compiler/formats/afdo.h"

#include <string.h>

#include "base/compare.h"
#include "base/error.h"
#include "compiler/copies.h"
#include "compiler/formats/afdo_shape.h"

#define MAGIC 0x67636461
#define TAG_SUMMARY 0xa8000000
#define TAG_NAMES 0xaa000000
#define TAG_FUNCTIONS 0xac000000
#define TAG_MODULES 0xae000000
#define NO_FILE UINT32_MAX

enum {
    FIRST_GCC_OF_LAYOUT_3 = 16,
    INDIRECT_CALL_HISTOGRAM = 3,
    MILLION = 1000000,
};

/* GCC has room for exactly this many. */
static const uint32_t percentiles[16] = {10000,  100000, 200000, 300000, 400000, 500000,
                                         600000, 700000, 800000, 900000, 950000, 990000,
                                         999000, 999900, 999990, 999999};

typedef struct {
    GByteArray *bytes;
    GPtrArray *names;
    GHashTable *name_indices;
    GArray *counts; /* uint64_t, of every line */
} Body;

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

static uint32_t name_index(Body *body, const char *name)
{
    void *index;
    if (!g_hash_table_lookup_extended(body->name_indices, name, NULL, &index)) {
        index = GUINT_TO_POINTER(body->names->len);
        g_ptr_array_add(body->names, (void *)name);
        g_hash_table_insert(body->name_indices, (void *)name, index);
    }
    return GPOINTER_TO_UINT(index);
}

/* A line above the function's own wraps round, as it does in GCC. */
static void put_position(Body *body, const Instance *instance, Position position)
{
    put_word(body->bytes, (position.line - instance->decl_line) << 16 | position.discriminator);
}

static void put_instance(Body *body, const Instance *instance)
{
    put_word(body->bytes, name_index(body, instance->name));
    put_word(body->bytes, instance->lines->len);
    put_word(body->bytes, instance->inlined->len);
    for (guint i = 0; i < instance->lines->len; i++) {
        const LineCount *line = &g_array_index(instance->lines, LineCount, i);
        guint target_count = line->targets ? line->targets->len : 0;
        put_position(body, instance, line->position);
        put_word(body->bytes, target_count);
        put_count(body->bytes, line->count);
        g_array_append_val(body->counts, line->count);
        for (guint j = 0; j < target_count; j++) {
            const CallTarget *target = &g_array_index(line->targets, CallTarget, j);
            put_word(body->bytes, INDIRECT_CALL_HISTOGRAM);
            put_count(body->bytes, name_index(body, target->name));
            put_count(body->bytes, target->count);
        }
    }
    for (guint i = 0; i < instance->inlined->len; i++) {
        const Instance *callee = instance->inlined->pdata[i];
        put_position(body, instance, callee->call);
        put_instance(body, callee);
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
        largest_head = MAX(largest_head, ((const Instance *)functions->pdata[i])->head);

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
    Body body = {instances, names, name_indices, counts};
    name_index(&body, ""); /* GCC crashes on a call target whose index is 0 */
    for (guint i = 0; i < functions->len; i++) {
        const Instance *function = functions->pdata[i];
        put_count(instances, function->head);
        if (layout == 3)
            put_count(instances, 0); /* when it first ran: not known */
        put_instance(&body, function);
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

GBytes *afdo_write(const Feedback *feedback, unsigned gcc_version, GError **error)
{
    if (gcc_version < OLDEST_GCC) {
        fail(error, "GCC %u reads another kind of profile; use GCC %d or later", gcc_version,
             OLDEST_GCC);
        return NULL;
    }
    if (!feedback_require_functions(feedback, error))
        return NULL;
    g_autoptr(GPtrArray) by_name = feedback_by_name(feedback, NULL);
    /* Older profiles hold GCC 16's discriminators as DWARF has them. */
    for (guint i = 0; gcc_version >= FIRST_GCC_THAT_NUMBERS_COPIES && i < by_name->len; i++)
        instance_join_copies(by_name->pdata[i]);
    g_autoptr(GPtrArray) functions = afdo_shape(by_name, gcc_version);
    if (functions->len == 0) {
        fail(error,
             "no function in the profile of %s has counts that GCC %u can use; record longer",
             feedback->module->path, gcc_version);
        return NULL;
    }
    return encode(functions, gcc_version >= FIRST_GCC_OF_LAYOUT_3 ? 3 : 2);
}

unsigned gcc_major_version(const char *text)
{
    if (!text || !g_regex_match_simple("^\\s*\\d{1,3}(\\.\\d+)*\\s*$", text, 0, 0))
        return 0;
    return (unsigned)g_ascii_strtoull(text, NULL, 10);
}
