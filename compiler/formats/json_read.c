#include "base/compare.h"
#include "base/error.h"
#include "binary/symbols/protocol.h"
#include "compiler/formats/json_profile.h"
#include "compiler/formats/json_upgrade.h"
#include "compiler/formats/loop_list.h"
#include "compiler/mark_facts.h"

_Static_assert(MAX_JSON_DEPTH >= 2 * MAX_INLINE_DEPTH + 16, "an inlined call nests two levels");

static Position read_position(const JsonNode *node, const char *line_key)
{
    Position position = {json_field_count(node, line_key, UINT32_MAX), 0};
    if (json_field_is_present(node, "discriminator"))
        position.discriminator = json_field_count(node, "discriminator", UINT32_MAX);
    return position;
}

static void add_count(uint64_t *sum, const JsonNode *node, const char *key)
{
    *sum = count_add(*sum, json_field_count(node, key, UINT64_MAX));
}

static void read_body(const JsonNode *node, Instance *instance)
{
    add_count(&instance->head, node, "head");
    add_count(&instance->bytes, node, "bytes");
    FOR_EACH_ITEM (item, node, "lines") {
        LineCount *line = instance_line(instance, read_position(&item, "line"));
        if (line != &g_array_index(instance->lines, LineCount, instance->lines->len - 1))
            json_field_reject(node, "lines", "sorted by line and discriminator");
        add_count(&line->count, &item, "count");
        if (!json_field_is_present(&item, "targets"))
            continue;
        FOR_EACH_ITEM (target, &item, "targets")
            line_add_target(line, (CallTarget){json_field_text(&target, "name"),
                                               json_field_count(&target, "count", UINT64_MAX),
                                               json_field_flag(&target, "indirect")});
    }
    FOR_EACH_ITEM (item, node, "inlined") {
        Instance *callee = instance_inlined(
            instance, read_position(&item, "call_line"), json_field_text(&item, "name"),
            json_field_text(&item, "file"), json_field_count(&item, "line", UINT32_MAX));
        if (callee != instance->inlined->pdata[instance->inlined->len - 1])
            json_field_reject(node, "inlined", "sorted by call_line, discriminator and name");
        read_body(&item, callee);
    }
}

static void read_functions(const JsonNode *root, Feedback *feedback)
{
    FOR_EACH_ITEM (item, root, "functions") {
        Function function = {
            instance_new(json_field_text(&item, "name"), json_field_text(&item, "file"),
                         json_field_count(&item, "line", UINT32_MAX)),
            json_field_text(&item, "unit"),
            json_field_is_present(&item, "folded") && json_field_flag(&item, "folded"),
            PRODUCER_UNKNOWN};
        if (json_field_is_present(&item, "compiler"))
            function.producer =
                json_field_choice(&item, "compiler", producer_names, PRODUCER_UNKNOWN);
        g_array_append_val(feedback->functions, function);
        read_body(&item, function.body);
    }
}

static uint64_t read_end(const JsonNode *node, const char *key)
{
    bool is_null =
        json_object_object_get_ex(node->value, key, NULL) && !json_field_is_present(node, key);
    return is_null ? OUTSIDE_MODULE : json_field_address(node, key);
}

static Transfer read_transfer(const JsonNode *node)
{
    return (Transfer){read_end(node, "from"), read_end(node, "to"),
                      json_field_choice(node, "kind", transfer_kind_names, TRANSFER_KINDS), 0};
}

/* Edges that are taken are among the branches too. */
static void read_transfers(const JsonNode *root, const char *key, bool taken, Feedback *feedback)
{
    FOR_EACH_ITEM (item, root, key) {
        TransferCount counted = {read_transfer(&item), json_field_count(&item, "count", UINT64_MAX),
                                 0};
        if (json_field_is_present(&item, "mispredicts"))
            counted.mispredicts = json_field_count(&item, "mispredicts", counted.count);
        if ((counted.transfer.kind != TRANSFER_NOT_TAKEN) == taken)
            g_array_append_val(feedback->transfers, counted);
    }
}

static void read_ranges(const JsonNode *root, Feedback *feedback)
{
    bool ran = false;
    FOR_EACH_ITEM (item, root, "ranges") {
        BlockCount block = {json_field_address(&item, "start"), json_field_address(&item, "end"),
                            json_field_count(&item, "count", UINT64_MAX)};
        if (block.end <= block.start)
            json_field_reject(&item, "end", "after the start");
        ran |= block.count > 0;
        g_array_append_val(feedback->blocks, block);
    }
    if (!ran)
        json_field_reject(root, "ranges", "a list with some code that ran");
    g_array_sort(feedback->blocks, by_first_address);
    const BlockCount *blocks = (const BlockCount *)feedback->blocks->data;
    for (guint i = 1; i < feedback->blocks->len; i++)
        if (blocks[i].start < blocks[i - 1].end)
            json_field_reject(root, "ranges", "a list in which no two overlap");
}

static void read_paths(const JsonNode *root, Feedback *feedback)
{
    FOR_EACH_ITEM (item, root, "paths") {
        PathCount path = {json_field_number(&item, "count"), json_field_number(&item, "share"),
                          json_field_number(&item, "error"),
                          g_array_new(FALSE, FALSE, sizeof(Transfer))};
        g_array_append_val(feedback->paths, path);
        FOR_EACH_ITEM (edge, &item, "edges") {
            Transfer transfer = {
                json_field_address(&edge, "from"), json_field_address(&edge, "to"),
                json_field_choice(&edge, "kind", transfer_kind_names, TRANSFER_INDIRECT_CALL + 1),
                0};
            g_array_append_val(path.edges, transfer);
        }
    }
    FOR_EACH_ITEM (item, root, "positions") {
        Location *location = location_new(json_field_address(&item, "address"));
        g_ptr_array_add(feedback->positions, location);
        FOR_EACH_ITEM (frame, &item, "frames")
            location_add_frame(location, json_field_text(&frame, "function"),
                               json_field_text(&frame, "file"),
                               json_field_count(&frame, "line", UINT32_MAX),
                               json_field_count(&frame, "column", UINT32_MAX));
    }
}

static void read_superblocks(const JsonNode *root, Feedback *feedback)
{
    if (!json_field_is_present(root, "superblocks"))
        return;
    FOR_EACH_ITEM (item, root, "superblocks") {
        Superblock superblock = {g_array_new(FALSE, FALSE, sizeof(SuperblockStep)), 0};
        FOR_EACH_ITEM (block, &item, "blocks") {
            SuperblockStep step = {json_field_address(&block, "start"),
                                   json_field_address(&block, "end"),
                                   (double)json_field_count(&block, "count", UINT64_MAX),
                                   json_field_flag(&block, "copied")};
            if (step.end <= step.start)
                json_field_reject(&block, "end", "after the start");
            g_array_append_val(superblock.steps, step);
        }
        if (superblock.steps->len < 2)
            json_field_reject(&item, "blocks", "a list of at least two");
        superblock.trace_length = json_field_count(&item, "trace_length", superblock.steps->len);
        g_array_append_val(feedback->superblocks, superblock);
    }
}

static uint32_t read_number(const JsonNode *node, const char *key)
{
    return key ? json_field_count(node, key, UINT32_MAX) : 0;
}

static void read_facts(const JsonNode *root, Feedback *feedback)
{
    if (!json_field_is_present(root, "marks"))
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
                                 json_field_count(&said, "count", UINT64_MAX)};
                g_array_append_val(feedback->facts, fact);
            }
        }
    }
    mark_facts_sort(feedback->facts);
    if (json_field_is_present(root, "marked_by")) {
        FOR_EACH_ITEM (item, root, "marked_by")
            feedback->marked_by |=
                gcc_versions_of(json_field_count(&item, "gcc", HIGHEST_GCC_IN_SET));
    }
}

static const char *read_id(const JsonNode *node, const char *key)
{
    const char *id = json_field_text(node, key);
    if (!is_hex_id(id))
        json_field_reject(node, key, "lower-case hexadecimal bytes");
    return id;
}

static void read_header(const JsonNode *root, Feedback *feedback)
{
    static const char *const weightings[] = {"time", "count"};
    json_field_choice(root, "format", (const char *const[]){PROFILE_FORMAT}, 1);
    if (json_field_count(root, "version", PROFILE_VERSION) == 0)
        json_field_reject(root, "version", "1 or more");
    JsonNode module = json_field_object(root, "module");
    feedback->module = module_new(json_field_text(&module, "path"), read_id(&module, "build_id"),
                                  read_id(&module, "code_hash"));
    feedback->weighting =
        weightings[json_field_choice(root, "weighting", weightings, G_N_ELEMENTS(weightings))];
    feedback->samples = json_field_count(root, "samples", UINT64_MAX);
    feedback->scale = json_field_number(root, "scale");
    if (feedback->scale == 0)
        json_field_reject(root, "scale", "above 0");
}

static void read_feedback(const JsonNode *root, void *context)
{
    Feedback *feedback = context;
    read_header(root, feedback);
    read_functions(root, feedback);
    read_facts(root, feedback);
    read_transfers(root, "edges", false, feedback);
    read_transfers(root, "branches", true, feedback);
    read_ranges(root, feedback);
    read_paths(root, feedback);
    feedback->loops = loop_list_read(root);
    read_superblocks(root, feedback);
    if (!*root->error)
        feedback_sort(feedback);
}

static bool read_bytes(GBytes *bytes, const char *name, ProfileReader read, void *context,
                       GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(JsonText) text = json_text_new(bytes, &problem);
    if (text) {
        JsonNode root = json_field_root(text, &problem);
        if (!json_upgrade(&root, name, error))
            return false;
        read(&root, context);
    }
    return !problem ||
           fail(error, "%s is not a valid profile: %s; 'pathprof export --format json' makes one",
                name, problem->message);
}

bool json_profile_load(const char *path, ProfileReader read, void *context, GError **error)
{
    g_autoptr(GBytes) bytes = json_file_read(path, error);
    return bytes && read_bytes(bytes, path, read, context, error);
}

Feedback *json_profile_read(const char *text, size_t size, GError **error)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, size);
    g_autoptr(Feedback) feedback = feedback_new();
    return read_bytes(bytes, "it", read_feedback, feedback, error) ? g_steal_pointer(&feedback)
                                                                   : NULL;
}

Feedback *feedback_load(const char *path, GError **error)
{
    g_autoptr(Feedback) feedback = feedback_new();
    return json_profile_load(path, read_feedback, feedback, error) ? g_steal_pointer(&feedback)
                                                                   : NULL;
}
