#include "binary/symbols/protocol.h"

#include <string.h>

#include "binary/elf/elf_file.h"

typedef struct {
    uint64_t function_start, frame_count;
} LocationRecord;

typedef struct {
    uint32_t function, file; /* indices into the names */
    uint32_t line, column;
} FrameRecord;

/* By its address, because frames share their strings. */
static uint32_t name_index(GHashTable *indices, GPtrArray *names, char *name)
{
    void *index = NULL;
    if (g_hash_table_lookup_extended(indices, name, NULL, &index))
        return GPOINTER_TO_UINT(index);
    g_hash_table_insert(indices, name, GUINT_TO_POINTER(names->len));
    g_ptr_array_add(names, name);
    return names->len - 1;
}

static GVariant *records_variant(const char *type, GArray *records)
{
    return g_variant_new_fixed_array(G_VARIANT_TYPE(type), records->data, records->len,
                                     g_array_get_element_size(records));
}

GVariant *locations_encode(const GPtrArray *locations, const char *problem, uint64_t held_bytes)
{
    g_autoptr(GHashTable) indices = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(LocationRecord));
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(FrameRecord));
    for (size_t i = 0; i < locations->len; i++) {
        const Location *location = locations->pdata[i];
        LocationRecord place = {location->function_start, location->frames->len};
        g_array_append_val(places, place);
        for (size_t depth = 0; depth < place.frame_count; depth++) {
            const Frame *frame = &g_array_index(location->frames, Frame, depth);
            FrameRecord record = {name_index(indices, names, frame->function),
                                  name_index(indices, names, frame->file), frame->line,
                                  frame->column};
            g_array_append_val(frames, record);
        }
    }
    return g_variant_new("(@st@as@a(tt)@a(uuuu))",
                         g_variant_new_take_string(g_utf8_make_valid(problem, -1)), held_bytes,
                         g_variant_new_strv((const char *const *)names->pdata, names->len),
                         records_variant("(tt)", places), records_variant("(uuuu)", frames));
}

char *reply_text(GVariant *tuple, size_t index)
{
    g_autoptr(GVariant) child = g_variant_get_child_value(tuple, index);
    const char *text = g_variant_get_string(child, NULL);
    return g_utf8_make_valid(text, strnlen(text, MAX_NAME_BYTES));
}

bool is_hex_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");
    return text[length] == '\0' && length % 2 == 0 && length / 2 <= MAX_BUILD_ID_BYTES;
}

static bool add_frames(Location *location, const FrameRecord *frames, size_t count,
                       GRefString *const *names, size_t name_count)
{
    size_t bytes = 0;
    for (const FrameRecord *frame = frames; frame < frames + count; frame++) {
        if (frame->function >= name_count || frame->file >= name_count)
            return false;
        bytes +=
            g_ref_string_length(names[frame->function]) + g_ref_string_length(names[frame->file]);
        if (bytes > MAX_LOCATION_BYTES)
            return false;
        location_share_frame(location, (Frame){names[frame->function], names[frame->file],
                                               frame->line, frame->column});
    }
    return true;
}

bool locations_decode(const Message *reply, const CodeAddress *addresses, size_t count,
                      GPtrArray *locations, char **problem, uint64_t *held_bytes)
{
    g_autoptr(GVariant) body = message_body(reply, LOCATIONS_TYPE);
    g_autoptr(GVariant) name_list = NULL;
    g_autoptr(GVariant) place_list = NULL;
    g_autoptr(GVariant) frame_list = NULL;
    g_variant_get(body, "(st@as@a(tt)@a(uuuu))", NULL, held_bytes, &name_list, &place_list,
                  &frame_list);
    size_t name_count = g_variant_n_children(name_list), place_count = 0, frames_left = 0;
    const LocationRecord *places =
        g_variant_get_fixed_array(place_list, &place_count, sizeof *places);
    const FrameRecord *frames = g_variant_get_fixed_array(frame_list, &frames_left, sizeof *frames);
    if (place_count != count || frames_left > count * MAX_FRAMES || name_count > 2 * frames_left)
        return false;
    g_autofree const char **texts = g_variant_get_strv(name_list, NULL);
    g_autoptr(GPtrArray) names =
        g_ptr_array_new_full(name_count, (GDestroyNotify)g_ref_string_release);
    for (size_t i = 0; i < name_count; i++)
        g_ptr_array_add(names, g_ref_string_new(texts[i]));

    guint before = locations->len;
    for (size_t i = 0; i < count; i++) {
        LocationRecord place = places[i];
        g_autoptr(Location) location = location_new(addresses[i]);
        location->function_start = place.function_start;
        if (place.frame_count == 0 || place.frame_count > MIN(frames_left, MAX_FRAMES) ||
            code_module(place.function_start) != 0 ||
            !add_frames(location, frames, place.frame_count, (GRefString **)names->pdata,
                        name_count)) {
            while (locations->len > before)
                location_free(g_ptr_array_steal_index(locations, locations->len - 1));
            return false;
        }
        frames += place.frame_count;
        frames_left -= place.frame_count;
        g_ptr_array_add(locations, g_steal_pointer(&location));
    }
    *problem = reply_text(body, 0);
    return true;
}

GVariant *source_map_encode(const SourceMap *map, const char *problem)
{
    GVariant *members[] = {
        g_variant_new_take_string(g_utf8_make_valid(problem, -1)),
        g_variant_new_strv((const char *const *)map->names->pdata, map->names->len),
        records_variant("(tuuuuuuuuuu)", map->scopes),
        records_variant("(ttuuuu)", map->spans),
        records_variant("(tuuuu)", map->statements),
    };
    return g_variant_new_tuple(members, G_N_ELEMENTS(members));
}

static bool add_scopes(SourceMap *map, GVariant *list, GVariant *name_list)
{
    size_t count = 0, name_count = 0;
    const SourceScope *scopes = g_variant_get_fixed_array(list, &count, sizeof *scopes);
    g_autofree const char **names = g_variant_get_strv(name_list, &name_count);
    g_autofree uint32_t *indices = g_new(uint32_t, name_count + 1);
    for (size_t i = 0; i < name_count; i++)
        indices[i] = source_map_name(map, names[i]);

    g_autofree uint32_t *depths = g_new0(uint32_t, count + 1);
    uint32_t first = map->scopes->len;
    for (size_t i = 0; i < count; i++) {
        SourceScope scope = scopes[i];
        if (MAX(scope.name, MAX(scope.file, scope.unit)) >= name_count)
            return false;
        if (scope.caller != NO_SCOPE) {
            if (scope.caller >= i || (depths[i] = depths[scope.caller] + 1) > MAX_INLINE_DEPTH)
                return false;
            scope.caller += first;
        }
        scope.name = indices[scope.name];
        scope.file = indices[scope.file];
        scope.unit = indices[scope.unit];
        g_array_append_val(map->scopes, scope);
    }
    return true;
}

static bool add_statements(SourceMap *map, GVariant *list, uint32_t first_scope)
{
    size_t count = 0;
    const SourceStatement *statements = g_variant_get_fixed_array(list, &count, sizeof *statements);
    for (size_t i = 0; i < count; i++) {
        SourceStatement statement = statements[i];
        if (statement.scope >= map->scopes->len - first_scope)
            return false;
        statement.scope += first_scope;
        g_array_append_val(map->statements, statement);
    }
    return true;
}

bool source_map_decode(const Message *reply, SourceMap *map, char **problem)
{
    g_autoptr(GVariant) body = message_body(reply, MAP_TYPE);
    g_autoptr(GVariant) names = g_variant_get_child_value(body, 1);
    g_autoptr(GVariant) scope_list = g_variant_get_child_value(body, 2);
    g_autoptr(GVariant) span_list = g_variant_get_child_value(body, 3);
    g_autoptr(GVariant) statement_list = g_variant_get_child_value(body, 4);
    uint32_t first = map->scopes->len;
    if (!add_scopes(map, scope_list, names) || !add_statements(map, statement_list, first))
        return false;
    size_t count = 0;
    const SourceSpan *spans = g_variant_get_fixed_array(span_list, &count, sizeof *spans);
    for (size_t i = 0; i < count; i++) {
        SourceSpan span = spans[i];
        if (span.scope >= map->scopes->len - first || span.start >= span.end ||
            code_module(span.end) != 0)
            return false;
        span.scope += first;
        g_array_append_val(map->spans, span);
    }
    *problem = reply_text(body, 0);
    return true;
}

GVariant *block_marks_encode(GArray *marks)
{
    return records_variant("(ttuqyy)", marks);
}

void block_marks_decode(const Message *reply, GArray *marks)
{
    g_autoptr(GVariant) body = message_body(reply, BLOCK_MARKS_TYPE);
    size_t count = 0;
    const void *records = g_variant_get_fixed_array(body, &count, g_array_get_element_size(marks));
    g_array_append_vals(marks, records, count);
}

GVariant *llvm_blocks_encode(const LlvmBlocks *map, const char *problem)
{
    GVariant *members[] = {
        g_variant_new_take_string(g_utf8_make_valid(problem, -1)),
        g_variant_new_strv((const char *const *)map->names->pdata, map->names->len),
        records_variant("(ttuuuu)", map->blocks),
    };
    return g_variant_new_tuple(members, G_N_ELEMENTS(members));
}

bool llvm_blocks_decode(const Message *reply, LlvmBlocks *map, char **problem)
{
    g_autoptr(GVariant) body = message_body(reply, LLVM_BLOCKS_TYPE);
    g_autoptr(GVariant) name_list = g_variant_get_child_value(body, 1);
    g_autoptr(GVariant) block_list = g_variant_get_child_value(body, 2);
    size_t name_count = 0, count = 0;
    g_autofree const char **names = g_variant_get_strv(name_list, &name_count);
    const LlvmBlock *blocks = g_variant_get_fixed_array(block_list, &count, sizeof *blocks);
    for (size_t i = 0; i < count; i++) {
        LlvmBlock block = blocks[i];
        if (block.function >= name_count)
            return false;
        block.function += map->names->len;
        g_array_append_val(map->blocks, block);
    }
    for (size_t i = 0; i < name_count; i++)
        g_ptr_array_add(map->names, g_strdup(names[i]));
    *problem = reply_text(body, 0);
    return true;
}

GVariant *probe_map_encode(const ProbeMap *map, const char *problem)
{
    return g_variant_new(
        "(@s@as@*@*)", g_variant_new_take_string(g_utf8_make_valid(problem, -1)),
        g_variant_new_strv((const char *const *)map->names->pdata, map->names->len),
        records_variant("(tttuuuu)", map->scopes), records_variant("(tuuuu)", map->probes));
}

/* Each caller must lie in the same function. */
static bool add_probe_scopes(ProbeMap *map, GVariant *list, size_t name_count)
{
    size_t count = 0, function = SIZE_MAX;
    const ProbeScope *scopes = g_variant_get_fixed_array(list, &count, sizeof *scopes);
    g_autofree uint32_t *depths = g_new0(uint32_t, count + 1);
    for (size_t i = 0, first = map->scopes->len; i < count; i++) {
        ProbeScope scope = scopes[i];
        if (scope.caller == NO_SCOPE)
            function = i;
        else if (scope.caller < function || scope.caller >= i ||
                 (depths[i] = depths[scope.caller] + 1) > MAX_PROBE_DEPTH)
            return false;
        else
            scope.caller += first;
        if (scope.name >= name_count)
            return false;
        scope.name += map->names->len;
        g_array_append_val(map->scopes, scope);
    }
    return true;
}

bool probe_map_decode(const Message *reply, ProbeMap *map, char **problem)
{
    g_autoptr(GVariant) body = message_body(reply, PROBES_TYPE);
    g_autofree const char **names = NULL;
    g_autoptr(GVariant) scope_list = NULL;
    g_autoptr(GVariant) probe_list = NULL;
    g_variant_get(body, "(s^a&s@*@*)", NULL, &names, &scope_list, &probe_list);
    size_t name_count = g_strv_length((char **)names), count = 0;
    uint32_t first = map->scopes->len, last = 0;
    if (!add_probe_scopes(map, scope_list, name_count))
        return false;
    const Probe *probes = g_variant_get_fixed_array(probe_list, &count, sizeof *probes);
    for (size_t i = 0; i < count; i++) {
        Probe probe = probes[i];
        if (probe.scope < last || probe.scope >= map->scopes->len - first ||
            probe.callee >= name_count)
            return false;
        last = probe.scope;
        probe.scope += first;
        probe.callee += probe.callee ? map->names->len : 0;
        g_array_append_val(map->probes, probe);
    }
    for (size_t i = 0; i < name_count; i++)
        g_ptr_array_add(map->names, g_strdup(names[i]));
    *problem = reply_text(body, 0);
    return true;
}
