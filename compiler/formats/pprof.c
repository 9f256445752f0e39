/*
 * There are two kinds of sample, each with a value of its own, so that no view adds one to the
 * other.
 *
 * "executions" is what pprof shows: one source line under its inlined calls or, without source
 * lines, one block.
 *
 * "samples" has that name because `go build -pgo` reads no other count. Go takes every pair of
 * adjacent frames for a call that has the sample's weight. So such a sample is one call, inlined or
 * not, with exactly two frames, and its value is how often the call was made.
 *
 * The field numbers are those of pprof's profile.proto.
 */
#include "compiler/formats/pprof.h"

#include <libdeflate.h>

#include "base/error.h"
#include "base/text.h"
#include "compiler/formats/go_wrappers.h"

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_DEFAULT_TYPE = 14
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

typedef enum {
    VALUE_CALLS,
    VALUE_EXECUTIONS,
    VALUES
} Value;

static const char *const value_names[VALUES] = {"samples", "executions"};

typedef struct {
    GString *profile;
    GHashTable *strings, *functions; /* to their indices */
    GHashTable *bodies;              /* from a name to a FunctionInstance with code of its own */
    GHashTable *wrappers;
    GHashTable *call_frames; /* from "FUNCTION LINE" to the location that has that frame alone */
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

    for (Value value = 0; value < VALUES; value++) {
        GString *type = g_string_new(NULL);
        put_string(writer, type, TYPE_NAME, value_names[value]);
        put_string(writer, type, TYPE_UNIT, "count");
        put_message(writer->profile, PROFILE_SAMPLE_TYPE, type);
    }
    put_string(writer, writer->profile, PROFILE_DEFAULT_TYPE, value_names[VALUE_EXECUTIONS]);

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

static uint64_t put_location(Writer *writer, uint64_t address, const Caller *frames)
{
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
    return writer->locations;
}

/* `caller` is a location too, or 0. */
static void put_sample(Writer *writer, uint64_t location, uint64_t caller, Value kind,
                       uint64_t count)
{
    GString *sample = g_string_new(NULL);
    put_number(sample, SAMPLE_LOCATION, location);
    if (caller)
        put_number(sample, SAMPLE_LOCATION, caller);
    for (Value value = 0; value < VALUES; value++)
        put_number(sample, SAMPLE_VALUE, value == kind ? MIN(count, INT64_MAX) : 0);
    put_message(writer->profile, PROFILE_SAMPLE, sample);
}

static void put_executions(Writer *writer, uint64_t address, const Caller *frames, uint64_t count)
{
    if (count > 0)
        put_sample(writer, put_location(writer, address, frames), 0, VALUE_EXECUTIONS, count);
}

static uint64_t call_frame(Writer *writer, const FunctionInstance *instance, uint32_t line)
{
    Caller frame = {function_id(writer, instance), line, NULL};
    g_autofree char *key = g_strdup_printf("%" G_GUINT64_FORMAT " %u", frame.function, line);
    gsize id = GPOINTER_TO_SIZE(g_hash_table_lookup(writer->call_frames, key));
    if (!id) {
        id = put_location(writer, 0, &frame);
        g_hash_table_insert(writer->call_frames, g_steal_pointer(&key), GSIZE_TO_POINTER(id));
    }
    return id;
}

/* A wrapper's own call is left out, because its callers have it. */
static void put_call(Writer *writer, const FunctionInstance *caller, uint32_t line,
                     const FunctionInstance *callee, uint64_t count)
{
    if (count == 0 || g_hash_table_lookup(writer->wrappers, caller->name) == callee->name)
        return;
    uint64_t entry = call_frame(writer, callee, callee->decl_line);
    put_sample(writer, entry, call_frame(writer, caller, line), VALUE_CALLS, count);
}

static void put_targets(Writer *writer, const FunctionInstance *caller, const LineCount *line)
{
    for (guint i = 0; line->targets && i < line->targets->len; i++) {
        const CallTarget *target = &g_array_index(line->targets, CallTarget, i);
        const char *name = g_hash_table_lookup(writer->wrappers, target->name) ?: target->name;
        const FunctionInstance only_named = {.name = name, .file = ""};
        put_call(writer, caller, line->location.line,
                 g_hash_table_lookup(writer->bodies, name) ?: &only_named, target->count);
    }
}

static void put_instance(Writer *writer, const FunctionInstance *instance, const Caller *outer)
{
    Caller frame = {function_id(writer, instance), 0, outer};
    const LineCount *lines = (const LineCount *)instance->lines->data;
    for (guint i = 0; i < instance->lines->len;) {
        uint64_t count = 0;
        frame.line = lines[i].location.line;
        for (; i < instance->lines->len && lines[i].location.line == frame.line; i++) {
            count = MAX(count, lines[i].count);
            put_targets(writer, instance, &lines[i]);
        }
        put_executions(writer, 0, &frame, count);
    }
    for (guint i = 0; i < instance->inlined->len; i++) {
        const FunctionInstance *callee = instance->inlined->pdata[i];
        frame.line = callee->call.line;
        put_call(writer, instance, frame.line, callee, callee->head);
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
    g_autoptr(GHashTable) call_frames =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) wrappers = go_wrappers_of(exported);
    g_autoptr(GHashTable) bodies = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < exported->functions->len; i++) {
        FunctionInstance *body = g_array_index(exported->functions, ProfiledFunction, i).body;
        g_hash_table_insert(bodies, (void *)body->name, body);
    }
    Writer writer = {profile, strings, functions, bodies, wrappers, call_frames, 0};
    put_header(&writer, exported);
    for (guint i = 0; i < exported->functions->len; i++)
        if (!g_array_index(exported->functions, ProfiledFunction, i).is_folded)
            put_instance(&writer, g_array_index(exported->functions, ProfiledFunction, i).body,
                         NULL);
    for (guint i = 0; exported->functions->len == 0 && i < exported->blocks->len; i++) {
        const BlockCount *block = &g_array_index(exported->blocks, BlockCount, i);
        put_executions(&writer, block->start, NULL, block->count);
    }
    if (writer.locations > 0)
        return gzip(profile, error);
    fail(error, "every count in the profile of %s is 0; record it again", exported->module->path);
    return NULL;
}
