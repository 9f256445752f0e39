#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/compare.h"
#include "base/error.h"
#include "base/text.h"
#include "binary/source_map.h"
#include "binary/symbols/protocol.h"
#include "compiler/json_field.h"
#include "compiler/json_profile.h"
#include "compiler/loop_list.h"
#include "compiler/mark_facts.h"

enum {
    MAX_JSON_DEPTH = 2 * MAX_INLINE_DEPTH + 16,
    READ_BYTES = 64 << 10,
};

static Position read_position(const Node *node, const char *line_key)
{
    Position position = {field_count(node, line_key, UINT32_MAX), 0};
    if (field_is_present(node, "discriminator"))
        position.discriminator = field_count(node, "discriminator", UINT32_MAX);
    return position;
}

static void add_count(uint64_t *sum, const Node *node, const char *key)
{
    *sum = count_add(*sum, field_count(node, key, UINT64_MAX));
}

static void read_body(const Node *node, Instance *instance)
{
    add_count(&instance->head, node, "head");
    add_count(&instance->bytes, node, "bytes");
    FOR_EACH_ITEM (item, node, "lines") {
        LineCount *line = instance_line(instance, read_position(&item, "line"));
        if (line != &g_array_index(instance->lines, LineCount, instance->lines->len - 1))
            field_reject(node, "lines", "sorted by line and discriminator");
        add_count(&line->count, &item, "count");
        if (!field_is_present(&item, "targets"))
            continue;
        FOR_EACH_ITEM (target, &item, "targets")
            line_add_target(line, (CallTarget){field_text(&target, "name"),
                                               field_count(&target, "count", UINT64_MAX),
                                               field_flag(&target, "indirect")});
    }
    FOR_EACH_ITEM (item, node, "inlined") {
        Instance *callee =
            instance_inlined(instance, read_position(&item, "call_line"), field_text(&item, "name"),
                             field_text(&item, "file"), field_count(&item, "line", UINT32_MAX));
        if (callee != instance->inlined->pdata[instance->inlined->len - 1])
            field_reject(node, "inlined", "sorted by call_line, discriminator and name");
        read_body(&item, callee);
    }
}

static void read_functions(const Node *root, Feedback *feedback)
{
    FOR_EACH_ITEM (item, root, "functions") {
        Function function = {instance_new(field_text(&item, "name"), field_text(&item, "file"),
                                          field_count(&item, "line", UINT32_MAX)),
                             field_text(&item, "unit")};
        g_array_append_val(feedback->functions, function);
        read_body(&item, function.body);
    }
}

static uint64_t read_end(const Node *node, const char *key)
{
    bool is_null =
        json_object_object_get_ex(node->value, key, NULL) && !field_is_present(node, key);
    return is_null ? OUTSIDE_MODULE : field_address(node, key);
}

static Transfer read_transfer(const Node *node)
{
    return (Transfer){read_end(node, "from"), read_end(node, "to"),
                      field_choice(node, "kind", transfer_kind_names, TRANSFER_KINDS), 0};
}

/* Edges that are taken are among the branches too. */
static void read_transfers(const Node *root, const char *key, bool taken, Feedback *feedback)
{
    FOR_EACH_ITEM (item, root, key) {
        TransferCount counted = {read_transfer(&item), field_count(&item, "count", UINT64_MAX), 0};
        if (field_is_present(&item, "mispredicts"))
            counted.mispredicts = field_count(&item, "mispredicts", counted.count);
        if ((counted.transfer.kind != TRANSFER_NOT_TAKEN) == taken)
            g_array_append_val(feedback->transfers, counted);
    }
}

static void read_ranges(const Node *root, Feedback *feedback)
{
    bool ran = false;
    FOR_EACH_ITEM (item, root, "ranges") {
        BlockCount block = {field_address(&item, "start"), field_address(&item, "end"),
                            field_count(&item, "count", UINT64_MAX)};
        if (block.end <= block.start)
            field_reject(&item, "end", "after the start");
        ran |= block.count > 0;
        g_array_append_val(feedback->blocks, block);
    }
    if (!ran)
        field_reject(root, "ranges", "a list with some code that ran");
    g_array_sort(feedback->blocks, by_first_address);
    const BlockCount *blocks = (const BlockCount *)feedback->blocks->data;
    for (guint i = 1; i < feedback->blocks->len; i++)
        if (blocks[i].start < blocks[i - 1].end)
            field_reject(root, "ranges", "a list in which no two overlap");
}

static void read_paths(const Node *root, Feedback *feedback)
{
    FOR_EACH_ITEM (item, root, "paths") {
        PathCount path = {field_number(&item, "count"), field_number(&item, "share"),
                          field_number(&item, "error"),
                          g_array_new(FALSE, FALSE, sizeof(Transfer))};
        g_array_append_val(feedback->paths, path);
        FOR_EACH_ITEM (edge, &item, "edges") {
            Transfer transfer = {
                field_address(&edge, "from"), field_address(&edge, "to"),
                field_choice(&edge, "kind", transfer_kind_names, TRANSFER_INDIRECT_CALL + 1), 0};
            g_array_append_val(path.edges, transfer);
        }
    }
    FOR_EACH_ITEM (item, root, "positions") {
        Location *location = location_new(field_address(&item, "address"));
        g_ptr_array_add(feedback->positions, location);
        FOR_EACH_ITEM (frame, &item, "frames")
            location_add_frame(location, field_text(&frame, "function"), field_text(&frame, "file"),
                               field_count(&frame, "line", UINT32_MAX),
                               field_count(&frame, "column", UINT32_MAX));
    }
}

static void read_superblocks(const Node *root, Feedback *feedback)
{
    if (!field_is_present(root, "superblocks"))
        return;
    FOR_EACH_ITEM (item, root, "superblocks") {
        Superblock superblock = {g_array_new(FALSE, FALSE, sizeof(SuperblockStep)), 0};
        FOR_EACH_ITEM (block, &item, "blocks") {
            SuperblockStep step = {field_address(&block, "start"), field_address(&block, "end"),
                                   (double)field_count(&block, "count", UINT64_MAX),
                                   field_flag(&block, "copied")};
            if (step.end <= step.start)
                field_reject(&block, "end", "after the start");
            g_array_append_val(superblock.steps, step);
        }
        if (superblock.steps->len < 2)
            field_reject(&item, "blocks", "a list of at least two");
        superblock.trace_length = field_count(&item, "trace_length", superblock.steps->len);
        g_array_append_val(feedback->superblocks, superblock);
    }
}

static uint32_t read_number(const Node *node, const char *key)
{
    return key ? field_count(node, key, UINT32_MAX) : 0;
}

static void read_facts(const Node *root, Feedback *feedback)
{
    if (!field_is_present(root, "marks"))
        return;
    FOR_EACH_ITEM (item, root, "marks") {
        uint32_t name_hash = read_number(&item, "name_hash");
        FunctionKey function = function_key(name_hash, read_number(&item, "checksum"));
        for (uint32_t kind = 0; kind < FACT_KINDS; kind++) {
            const FactSpelling *keys = &fact_spellings[kind];
            FOR_EACH_ITEM (said, &item, keys->list) {
                MarkFact fact = {function,
                                 kind,
                                 read_number(&said, keys->from),
                                 read_number(&said, keys->to),
                                 read_number(&said, keys->block),
                                 field_count(&said, "count", UINT64_MAX)};
                g_array_append_val(feedback->facts, fact);
            }
        }
    }
    mark_facts_sort(feedback->facts);
    if (field_is_present(root, "marked_by")) {
        FOR_EACH_ITEM (item, root, "marked_by")
            feedback->marked_by |= gcc_versions_of(field_count(&item, "gcc", HIGHEST_GCC_IN_SET));
    }
    if (!feedback->marked_by && feedback->facts->len > 0)
        feedback->marked_by = gcc_versions_of(OLDEST_GCC);
}

static const char *read_id(const Node *node, const char *key)
{
    const char *id = field_text(node, key);
    if (!is_hex_id(id))
        field_reject(node, key, "lower-case hexadecimal bytes");
    return id;
}

static void read_header(const Node *root, Feedback *feedback)
{
    static const char *const weightings[] = {"time", "count"};
    field_choice(root, "format", (const char *const[]){PROFILE_FORMAT}, 1);
    uint64_t version = field_count(root, "version", UINT32_MAX);
    if (version != PROFILE_VERSION)
        field_reject(root, "version",
                     version > PROFILE_VERSION ? "1; a later one needs a later pathprof" : "1");
    Node module = field_object(root, "module");
    feedback->module = module_new(field_text(&module, "path"), read_id(&module, "build_id"),
                                  read_id(&module, "code_hash"));
    feedback->weighting =
        weightings[field_choice(root, "weighting", weightings, G_N_ELEMENTS(weightings))];
    feedback->samples = field_count(root, "samples", UINT64_MAX);
    feedback->scale = field_number(root, "scale");
    if (feedback->scale == 0)
        field_reject(root, "scale", "above 0");
}

static json_object *parse(const char *text, size_t size, GError **error)
{
    json_tokener *tokener = json_tokener_new_ex(MAX_JSON_DEPTH);
    /* In its strict mode, json-c 0.18 refuses every letter beyond ASCII. */
    json_tokener_set_flags(tokener, JSON_TOKENER_VALIDATE_UTF8);
    json_object *document = json_tokener_parse_ex(tokener, text, (int)size);
    enum json_tokener_error problem = json_tokener_get_error(tokener);
    size_t end = MIN(json_tokener_get_parse_end(tokener), size);
    json_tokener_free(tokener);
    if (json_object_is_type(document, json_type_object) && end == size)
        return document;
    json_object_put(document);
    size_t line = 1;
    for (size_t i = 0; i < end; i++)
        line += text[i] == '\n';
    if (problem == json_tokener_continue)
        fail(error, "it is %s", size ? "cut short" : "empty");
    else if (problem == json_tokener_success)
        fail(error, "it is not one JSON object");
    else
        fail(error, "it is not JSON in UTF-8 (line %zu: %s)", line,
             json_tokener_error_desc(problem));
    return NULL;
}

static json_object *parse_document(const char *text, size_t size, GError **error)
{
    if (size > MAX_PROFILE_BYTES) {
        fail(error, "it is larger than the limit of 1 GiB");
        return NULL;
    }
    size_t mark = strlen(BYTE_ORDER_MARK);
    mark = size >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
    return parse(text + mark, size - mark, error);
}

Feedback *json_profile_read(const char *text, size_t size, GError **error)
{
    GError *problem = NULL;
    Node root = {parse_document(text, size, &problem), .error = &problem};
    g_autoptr(Feedback) feedback = feedback_new();
    read_header(&root, feedback);
    read_functions(&root, feedback);
    read_facts(&root, feedback);
    read_transfers(&root, "edges", false, feedback);
    read_transfers(&root, "branches", true, feedback);
    read_ranges(&root, feedback);
    read_paths(&root, feedback);
    feedback->loops = loop_list_read(&root);
    read_superblocks(&root, feedback);
    json_object_put(root.value);
    if (problem) {
        g_propagate_error(error, problem);
        return NULL;
    }
    feedback_sort(feedback);
    return g_steal_pointer(&feedback);
}

/* Stops once it is past the limit, or has met a byte that no JSON holds. */
static bool read_stream(FILE *stream, GString *text)
{
    char chunk[READ_BYTES];
    size_t size = 0;
    do {
        size = fread(chunk, 1, sizeof chunk, stream);
        g_string_append_len(text, chunk, (gssize)size);
    } while (size == sizeof chunk && text->len <= MAX_PROFILE_BYTES && !memchr(chunk, 0, size));
    return !ferror(stream);
}

static bool read_file(const char *path, GString *text)
{
    if (strcmp(path, "-") == 0)
        return read_stream(stdin, text);
    FILE *stream = fopen(path, "re");
    if (!stream)
        return false;
    bool read = read_stream(stream, text);
    (void)fclose(stream);
    return read;
}

json_object *json_profile_parse(const char *path)
{
    g_autoptr(GString) text = g_string_new(NULL);
    return read_file(path, text) ? parse_document(text->str, text->len, NULL) : NULL;
}

Feedback *feedback_load(const char *path, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (!read_file(path, text)) {
        fail_errno(error, errno, "cannot read %s", path);
        return NULL;
    }
    g_autoptr(GError) problem = NULL;
    Feedback *feedback = json_profile_read(text->str, text->len, &problem);
    if (!feedback)
        fail(error, "%s is not a valid profile: %s; 'pathprof export --format json' makes one",
             path, problem->message);
    return feedback;
}
