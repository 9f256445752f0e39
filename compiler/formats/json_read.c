#include "base/compare.h"
#include "base/error.h"
#include "binary/symbols/protocol.h"
#include "compiler/formats/json_profile.h"
#include "compiler/formats/json_upgrade.h"
#include "compiler/formats/loop_list.h"
#include "compiler/mark_facts.h"

_Static_assert(MAX_JSON_DEPTH >= 2 * MAX_INLINE_DEPTH + 16, "an inlined call nests two levels");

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
                             field_text(&item, "unit"),
                             field_is_present(&item, "folded") && field_flag(&item, "folded"),
                             PRODUCER_UNKNOWN};
        if (field_is_present(&item, "compiler"))
            function.producer = field_choice(&item, "compiler", producer_names, PRODUCER_UNKNOWN);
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
    if (field_count(root, "version", PROFILE_VERSION) == 0)
        field_reject(root, "version", "1 or more");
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

static void read_feedback(const Node *root, void *context)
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
        Node root = field_root(text, &problem);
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
