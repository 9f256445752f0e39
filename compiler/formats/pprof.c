/*
 * A sample is one source line under its inlined calls or, without source lines, one block. The
 * field numbers are those of pprof's profile.proto.
 */
#include "compiler/formats/pprof.h"

#include <libdeflate.h>

#include "base/error.h"
#include "base/text.h"

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING
};
enum {
    TYPE_NAME = 1,
    TYPE_UNIT
};
enum {
    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE
};
enum {
    MAPPING_ID = 1,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_INLINING = 10
};
enum {
    LOCATION_ID = 1,
    LOCATION_MAPPING,
    LOCATION_ADDRESS,
    LOCATION_LINE
};
enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER
};
enum {
    FUNCTION_ID = 1,
    FUNCTION_NAME,
    FUNCTION_SYSTEM_NAME,
    FUNCTION_FILE,
    FUNCTION_START_LINE
};
enum {
    WIRE_VARINT = 0,
    WIRE_BYTES = 2
};

enum {
    THE_MAPPING = 1,
    GZIP_LEVEL = 6,
};

typedef struct {
    GString *profile;
    GHashTable *strings, *functions; /* to their indices */
    uint64_t locations;
} Writer;

typedef struct Caller {
    uint64_t function;
    uint32_t line;
    const struct Caller *outer;
} Caller;

static void put_varint(GString *message, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(message, (char)(value | 0x80));
    g_string_append_c(message, (char)value);
}

static void put_number(GString *message, uint32_t field, uint64_t value)
{
    put_varint(message, field << 3 | WIRE_VARINT);
    put_varint(message, value);
}

/* Frees `inner`. */
static void put_message(GString *message, uint32_t field, GString *inner)
{
    put_varint(message, field << 3 | WIRE_BYTES);
    put_varint(message, inner->len);
    g_string_append_len(message, inner->str, (gssize)inner->len);
    g_string_free(inner, TRUE);
}

static void put_string(Writer *writer, GString *message, uint32_t field, const char *text)
{
    void *index = NULL;
    if (!g_hash_table_lookup_extended(writer->strings, text, NULL, &index)) {
        index = GUINT_TO_POINTER(g_hash_table_size(writer->strings));
        g_hash_table_insert(writer->strings, (void *)text, index);
        put_message(writer->profile, PROFILE_STRING, g_string_new(text));
    }
    put_number(message, field, GPOINTER_TO_UINT(index));
}

static void put_header(Writer *writer, const ModuleProfile *exported)
{
    g_hash_table_insert(writer->strings, "", NULL);
    put_message(writer->profile, PROFILE_STRING, g_string_new(""));

    GString *type = g_string_new(NULL);
    put_string(writer, type, TYPE_NAME, "executions");
    put_string(writer, type, TYPE_UNIT, "count");
    put_message(writer->profile, PROFILE_SAMPLE_TYPE, type);

    GString *mapping = g_string_new(NULL);
    put_number(mapping, MAPPING_ID, THE_MAPPING);
    g_autofree char *path = text_printable(exported->module->path);
    put_string(writer, mapping, MAPPING_FILE, g_intern_string(path));
    put_string(writer, mapping, MAPPING_BUILD_ID, exported->module->build_id);
    for (uint32_t field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINING; field++)
        put_number(mapping, field, exported->functions->len > 0);
    put_message(writer->profile, PROFILE_MAPPING, mapping);
}

/* pprof demangles a function whose two names are the same. */
static uint64_t function_id(Writer *writer, const FunctionInstance *instance)
{
    g_autofree char *key = g_strconcat(instance->name, "\n", instance->file, NULL);
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(writer->functions, key));
    if (id)
        return id;
    id = g_hash_table_size(writer->functions) + 1;
    g_hash_table_insert(writer->functions, g_steal_pointer(&key), GUINT_TO_POINTER(id));
    GString *function = g_string_new(NULL);
    put_number(function, FUNCTION_ID, id);
    put_string(writer, function, FUNCTION_NAME, instance->name);
    put_string(writer, function, FUNCTION_SYSTEM_NAME, instance->name);
    put_string(writer, function, FUNCTION_FILE, instance->file);
    put_number(function, FUNCTION_START_LINE, instance->decl_line);
    put_message(writer->profile, PROFILE_FUNCTION, function);
    return id;
}

static void put_sample(Writer *writer, uint64_t address, const Caller *frames, uint64_t count)
{
    if (count == 0)
        return;
    GString *location = g_string_new(NULL);
    put_number(location, LOCATION_ID, ++writer->locations);
    put_number(location, LOCATION_MAPPING, THE_MAPPING);
    put_number(location, LOCATION_ADDRESS, address);
    for (const Caller *frame = frames; frame; frame = frame->outer) {
        GString *line = g_string_new(NULL);
        put_number(line, LINE_FUNCTION, frame->function);
        put_number(line, LINE_NUMBER, frame->line);
        put_message(location, LOCATION_LINE, line);
    }
    put_message(writer->profile, PROFILE_LOCATION, location);

    GString *sample = g_string_new(NULL);
    put_number(sample, SAMPLE_LOCATION, writer->locations);
    put_number(sample, SAMPLE_VALUE, MIN(count, INT64_MAX));
    put_message(writer->profile, PROFILE_SAMPLE, sample);
}

static void put_instance(Writer *writer, const FunctionInstance *instance, const Caller *outer)
{
    Caller frame = {function_id(writer, instance), 0, outer};
    const LineCount *lines = (const LineCount *)instance->lines->data;
    for (guint i = 0; i < instance->lines->len;) {
        uint64_t count = 0;
        frame.line = lines[i].location.line;
        for (; i < instance->lines->len && lines[i].location.line == frame.line; i++)
            count = MAX(count, lines[i].count);
        put_sample(writer, 0, &frame, count);
    }
    for (guint i = 0; i < instance->inlined->len; i++) {
        const FunctionInstance *callee = instance->inlined->pdata[i];
        frame.line = callee->call.line;
        put_instance(writer, callee, &frame);
    }
}

static GBytes *gzip(const GString *plain, GError **error)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
    if (!compressor) {
        fail(error, "there is no memory left to compress the profile");
        return NULL;
    }
    size_t room = libdeflate_gzip_compress_bound(compressor, plain->len);
    void *packed = g_malloc(room);
    size_t size = libdeflate_gzip_compress(compressor, plain->str, plain->len, packed, room);
    libdeflate_free_compressor(compressor);
    return g_bytes_new_take(packed, size);
}

GBytes *pprof_write(const ModuleProfile *exported, GError **error)
{
    g_autoptr(GString) profile = g_string_new(NULL);
    g_autoptr(GHashTable) strings = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Writer writer = {profile, strings, functions, 0};
    put_header(&writer, exported);
    for (guint i = 0; i < exported->functions->len; i++)
        if (!g_array_index(exported->functions, ProfiledFunction, i).is_folded)
            put_instance(&writer, g_array_index(exported->functions, ProfiledFunction, i).body,
                         NULL);
    for (guint i = 0; exported->functions->len == 0 && i < exported->blocks->len; i++) {
        const BlockCount *block = &g_array_index(exported->blocks, BlockCount, i);
        put_sample(&writer, block->start, NULL, block->count);
    }
    if (writer.locations > 0)
        return gzip(profile, error);
    fail(error, "every count in the profile of %s is 0; record it again", exported->module->path);
    return NULL;
}
