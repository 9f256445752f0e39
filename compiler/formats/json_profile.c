/*
 * The profile is never a tree in memory as a whole. The reader parses one item of a list at a time.
 * The writer builds one, prints it on a line of its own and releases it, so two profiles can be
 * diffed.
 *
 * Every released version must stay readable. To add one, give it the next number, have the reader
 * accept both forms, and add a sample to tests/data.
 */
#include "compiler/formats/json_profile.h"

#include <inttypes.h>
#include <math.h>

#include "base/compare.h"
#include "base/error.h"
#include "base/json/write.h"
#include "base/log.h"
#include "binary/symbols/protocol.h"
#include "compiler/formats/json_sections.h"
#include "depprof/verdict.h"

#define LIST_START "{\"format\":\"" PROFILE_FORMAT "\",\"version\":2,\"modules\":[\n"
#define LIST_END "]}\n"

enum {
    LOOPS_VERSION = 1, /* of the output of `loops --json` */
};

static const char *const producer_names[] = {[PRODUCER_GCC] = "gcc", [PRODUCER_OTHER] = "other"};

/* A whole number has no ".0". */
static void put_real(json_object *object, const char *key, double number)
{
    if (number == floor(number) && number >= 0 && number < 1e17)
        json_put_count(object, key, (uint64_t)number);
    else
        json_put_number(object, key, number);
}

static void put_end(json_object *object, const char *key, uint64_t address)
{
    if (address == OUTSIDE_MODULE)
        json_object_object_add(object, key, NULL);
    else
        json_put_address(object, key, address);
}

static void put_transfer(json_object *object, const Transfer *transfer)
{
    put_end(object, "from", transfer->from);
    put_end(object, "to", transfer->to);
    json_put_text(object, "kind", transfer_kind_names[transfer->kind]);
}

static void put_line_location(json_object *object, const char *line_key, LineLocation location)
{
    json_put_count(object, line_key, location.line);
    if (location.discriminator)
        json_put_count(object, "discriminator", location.discriminator);
}

static void put_line(json_object *object, const LineCount *line)
{
    put_line_location(object, "line", line->location);
    json_put_count(object, "count", line->count);
    json_object *targets = line->targets ? json_put_list(object, "targets") : NULL;
    for (guint i = 0; targets && i < line->targets->len; i++) {
        const CallTarget *target = &g_array_index(line->targets, CallTarget, i);
        json_object *item = json_append_object(targets);
        json_put_text(item, "name", target->name);
        json_put_count(item, "count", target->count);
        json_put_flag(item, "indirect", target->indirect);
    }
}

/* `function` is NULL for an inlined instance. */
static void print_instance(FILE *stream, guint index, const FunctionInstance *instance,
                           const ProfiledFunction *function)
{
    json_object *object = json_object_new_object();
    json_put_text(object, "name", instance->name);
    json_put_text(object, "file", instance->file);
    json_put_count(object, "line", instance->decl_line);
    if (function)
        json_put_text(object, "unit", function->unit);
    else
        put_line_location(object, "call_line", instance->call);
    if (function && function->producer != PRODUCER_UNKNOWN)
        json_put_text(object, "compiler", producer_names[function->producer]);
    if (function && function->is_folded)
        json_put_flag(object, "folded", true);
    json_put_count(object, "head", instance->head);
    json_put_count(object, "bytes", instance->bytes);
    json_object *lines = json_put_list(object, "lines");
    for (guint i = 0; i < instance->lines->len; i++)
        put_line(json_append_object(lines), &g_array_index(instance->lines, LineCount, i));
    fputs(index ? ",\n" : "\n", stream);
    json_print_open(object, stream);
    json_object_put(object);
    fputs(",\"inlined\":[", stream);
    for (guint i = 0; i < instance->inlined->len; i++)
        print_instance(stream, i, instance->inlined->pdata[i], NULL);
    fputs("]}", stream);
}

/* Each of these fills in the item for one element of an array, or leaves it empty to skip it. */
typedef void (*ItemFiller)(json_object *item, const void *element);

static void put_counted(json_object *item, const TransferCount *counted)
{
    put_transfer(item, &counted->transfer);
    json_put_count(item, "count", counted->count);
    if (counted->mispredicts)
        json_put_count(item, "mispredicts", counted->mispredicts);
}

static void fill_edge(json_object *item, const void *element)
{
    const TransferCount *counted = element;
    if (transfer_is_edge(&counted->transfer))
        put_counted(item, counted);
}

static void fill_branch(json_object *item, const void *element)
{
    const TransferCount *counted = element;
    if (counted->transfer.kind != TRANSFER_NOT_TAKEN)
        put_counted(item, counted);
}

static void fill_range(json_object *item, const void *element)
{
    const BlockCount *block = element;
    json_put_address(item, "start", block->start);
    json_put_address(item, "end", block->end);
    json_put_count(item, "count", block->count);
}

static void fill_path(json_object *item, const void *element)
{
    const PathCount *path = element;
    put_real(item, "count", path->count);
    put_real(item, "share", path->share);
    put_real(item, "error", path->error);
    json_object *edges = json_put_list(item, "edges");
    for (guint i = 0; i < path->edges->len; i++)
        put_transfer(json_append_object(edges), &g_array_index(path->edges, Transfer, i));
}

static void fill_superblock(json_object *item, const void *element)
{
    const Superblock *superblock = element;
    put_real(item, "completion", superblock_completion(superblock));
    json_put_count(item, "trace_length", superblock->trace_length);
    json_object *blocks = json_put_list(item, "blocks");
    for (guint i = 0; i < superblock->steps->len; i++) {
        const SuperblockStep *step = superblock_step(superblock, i);
        json_object *block = json_append_object(blocks);
        fill_range(block, &(BlockCount){step->start, step->end, count_from_weight(step->count)});
        json_put_flag(block, "copied", step->copied);
    }
}

static void fill_position(json_object *item, const void *element)
{
    const Location *location = *(Location *const *)element;
    json_put_address(item, "address", code_vaddr(location->address));
    json_object *frames = json_put_list(item, "frames");
    for (guint i = 0; i < location->frames->len; i++) {
        const Frame *frame = &g_array_index(location->frames, Frame, i);
        json_object *object = json_append_object(frames);
        json_put_printable(object, "function", frame->function);
        json_put_printable(object, "file", frame->file);
        json_put_count(object, "line", frame->line);
        json_put_count(object, "column", frame->column);
    }
}

static void print_item(FILE *stream, size_t index, json_object *item)
{
    fputs(index ? ",\n" : "\n", stream);
    json_print_compact(item, stream);
}

static void print_list(FILE *stream, const char *key, const void *elements, size_t count,
                       size_t size, ItemFiller fill)
{
    fprintf(stream, ",\n\"%s\":[", key);
    for (size_t i = 0, printed = 0; i < count; i++) {
        g_autoptr(json_object) item = json_object_new_object();
        fill(item, (const char *)elements + i * size);
        if (json_object_object_length(item) > 0)
            print_item(stream, printed++, item);
    }
    fputc(']', stream);
}

static void print_array(FILE *stream, const char *key, GArray *array, ItemFiller fill)
{
    print_list(stream, key, array->data, array->len, g_array_get_element_size(array), fill);
}

static void print_profile(FILE *stream, const ModuleProfile *profile)
{
    g_autoptr(json_object) header = json_document_new("profile", PROFILE_VERSION);
    json_object *module = json_put_object(header, "module");
    json_put_module(module, profile->module);
    json_put_printable(module, "path", profile->module->path); /* as all of a profile's texts */
    json_put_text(header, "weighting", profile->weighting);
    json_put_count(header, "samples", profile->samples);
    if (profile->cpu_seconds > 0)
        put_real(header, "cpu_seconds", profile->cpu_seconds);
    put_real(header, "scale", profile->scale);
    if (profile->weight != 1)
        put_real(header, "weight", profile->weight);
    json_put_flag(header, "exact", profile->is_exact);
    json_print_open(header, stream);
    if (json_list_length(profile->loops) > 0 || (profile->loops && profile->blocks->len == 0)) {
        fputs(",\n\"loops\":[", stream);
        for (size_t i = 0; i < json_list_length(profile->loops); i++)
            print_item(stream, i, json_object_array_get_idx(profile->loops, i));
        fputc(']', stream);
    }
    fputs(",\n\"functions\":[", stream);
    for (guint i = 0; i < profile->functions->len; i++) {
        const ProfiledFunction *function = &g_array_index(profile->functions, ProfiledFunction, i);
        print_instance(stream, i, function->body, function);
    }
    fputc(']', stream);
    json_marks_print(stream, profile);
    json_probes_print(stream, profile);
    json_instructions_print(stream, profile);
    print_array(stream, "edges", profile->transfers, fill_edge);
    print_array(stream, "branches", profile->transfers, fill_branch);
    print_array(stream, "ranges", profile->blocks, fill_range);
    print_array(stream, "paths", profile->paths, fill_path);
    print_array(stream, "superblocks", profile->superblocks, fill_superblock);
    print_list(stream, "positions", profile->positions->pdata, profile->positions->len,
               sizeof(Location *), fill_position);
    fputs("}\n", stream);
}

static void print_modules(FILE *stream, const GPtrArray *modules)
{
    fputs(modules->len > 1 ? LIST_START : "", stream);
    for (guint i = 0; i < modules->len; i++) {
        fputs(i > 0 ? "," : "", stream);
        print_profile(stream, modules->pdata[i]);
    }
    fputs(modules->len > 1 ? LIST_END : "", stream);
}

static ssize_t append_to_text(void *text, const char *bytes, size_t size)
{
    g_string_append_len(text, bytes, (gssize)size);
    return (ssize_t)size;
}

/* open_memstream() would hold the text twice whenever it grows. */
GBytes *json_profile_write(const GPtrArray *modules)
{
    GString *text = g_string_new(NULL);
    FILE *stream = fopencookie(text, "w", (cookie_io_functions_t){.write = append_to_text});
    if (!stream)
        exit_out_of_memory();
    print_modules(stream, modules);
    (void)fclose(stream);
    return g_string_free_to_bytes(text);
}

json_object *json_profile_read_header(const char *path)
{
    FILE *stream = fopen(path, "re");
    if (!stream)
        return NULL;
    g_autofree char *line = NULL;
    ssize_t length = getline(&line, &(size_t){0}, stream);
    (void)fclose(stream);
    if (length < 0 || !g_str_has_suffix(line, ",\n"))
        return NULL;
    *strrchr(line, ',') = '}';
    g_autoptr(json_object) header = json_tokener_parse(line);
    return json_get_count(header, "version") == PROFILE_VERSION ? g_steal_pointer(&header) : NULL;
}

void json_profile_list_append(GString *list, GBytes *module, double weight, bool is_last)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append_printf(list, "%s{\"weight\":%s,", list->len ? "," : LIST_START,
                           g_ascii_formatd(number, sizeof number, "%.4g", weight));
    size_t size = 0;
    const char *text = g_bytes_get_data(module, &size);
    if (size > 0)
        g_string_append_len(list, text + 1, (gssize)size - 1);
    g_string_append(list, is_last ? LIST_END : "");
}

_Static_assert(MAX_JSON_DEPTH >= 2 * MAX_INLINE_DEPTH + 16, "an inlined call nests two levels");

static LineLocation read_line_location(const JsonNode *node, const char *line_key)
{
    LineLocation location = {json_field_count(node, line_key, UINT32_MAX), 0};
    if (json_field_is_present(node, "discriminator"))
        location.discriminator = json_field_count(node, "discriminator", UINT32_MAX);
    return location;
}

static void add_count(uint64_t *sum, const JsonNode *node, const char *key)
{
    *sum = count_add(*sum, json_field_count(node, key, UINT64_MAX));
}

static void read_body(const JsonNode *node, FunctionInstance *instance)
{
    add_count(&instance->head, node, "head");
    add_count(&instance->bytes, node, "bytes");
    FOR_EACH_ITEM (item, node, "lines") {
        LineCount *line = instance_line(instance, read_line_location(&item, "line"));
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
        FunctionInstance *callee = instance_inlined(
            instance, read_line_location(&item, "call_line"), json_field_text(&item, "name"),
            json_field_text(&item, "file"), json_field_count(&item, "line", UINT32_MAX));
        if (callee != instance->inlined->pdata[instance->inlined->len - 1])
            json_field_reject(node, "inlined", "sorted by call_line, discriminator and name");
        read_body(&item, callee);
    }
}

static void read_functions(const JsonNode *root, ModuleProfile *profile)
{
    FOR_EACH_ITEM (item, root, "functions") {
        ProfiledFunction function = {
            instance_new(json_field_text(&item, "name"), json_field_text(&item, "file"),
                         json_field_count(&item, "line", UINT32_MAX)),
            json_field_text(&item, "unit"),
            json_field_is_present(&item, "folded") && json_field_flag(&item, "folded"),
            PRODUCER_UNKNOWN};
        if (json_field_is_present(&item, "compiler"))
            function.producer =
                json_field_choice(&item, "compiler", producer_names, PRODUCER_UNKNOWN);
        g_array_append_val(profile->functions, function);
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
static void read_transfers(const JsonNode *root, const char *key, bool taken,
                           ModuleProfile *profile)
{
    FOR_EACH_ITEM (item, root, key) {
        TransferCount counted = {read_transfer(&item), json_field_count(&item, "count", UINT64_MAX),
                                 0};
        if (json_field_is_present(&item, "mispredicts"))
            counted.mispredicts = json_field_count(&item, "mispredicts", counted.count);
        if ((counted.transfer.kind != TRANSFER_NOT_TAKEN) == taken)
            g_array_append_val(profile->transfers, counted);
    }
}

static void read_ranges(const JsonNode *root, ModuleProfile *profile)
{
    bool ran = false;
    FOR_EACH_ITEM (item, root, "ranges") {
        BlockCount block = {json_field_address(&item, "start"), json_field_address(&item, "end"),
                            json_field_count(&item, "count", UINT64_MAX)};
        if (block.end <= block.start)
            json_field_reject(&item, "end", "after the start");
        ran |= block.count > 0;
        g_array_append_val(profile->blocks, block);
    }
    if (!ran && (profile->blocks->len > 0 || !profile->loops))
        json_field_reject(root, "ranges", "a list with some code that ran");
    g_array_sort(profile->blocks, by_first_address);
    const BlockCount *blocks = (const BlockCount *)profile->blocks->data;
    for (guint i = 1; i < profile->blocks->len; i++)
        if (blocks[i].start < blocks[i - 1].end)
            json_field_reject(root, "ranges", "a list in which no two overlap");
}

static void read_paths(const JsonNode *root, ModuleProfile *profile)
{
    FOR_EACH_ITEM (item, root, "paths") {
        PathCount path = {json_field_number(&item, "count"), json_field_number(&item, "share"),
                          json_field_number(&item, "error"),
                          g_array_new(FALSE, FALSE, sizeof(Transfer))};
        g_array_append_val(profile->paths, path);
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
        g_ptr_array_add(profile->positions, location);
        FOR_EACH_ITEM (frame, &item, "frames")
            location_add_frame(location, json_field_text(&frame, "function"),
                               json_field_text(&frame, "file"),
                               json_field_count(&frame, "line", UINT32_MAX),
                               json_field_count(&frame, "column", UINT32_MAX));
    }
}

static void read_superblocks(const JsonNode *root, ModuleProfile *profile)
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
        g_array_append_val(profile->superblocks, superblock);
    }
}

/* They stay JSON. NULL if there are none. */
static json_object *read_loops(const JsonNode *document)
{
    const char *const verdicts[] = {verdict_name(VERDICT_PARALLEL),
                                    verdict_name(VERDICT_WITH_CLAUSES),
                                    verdict_name(VERDICT_DEPENDENT), verdict_name(VERDICT_UNKNOWN)};
    if (!json_field_is_present(document, "loops"))
        return NULL;
    FOR_EACH_ITEM (loop, document, "loops") {
        json_field_text(&loop, "file");
        json_field_text(&loop, "source_hash");
        json_field_count(&loop, "line", UINT32_MAX);
        json_field_count(&loop, "column", UINT32_MAX);
        json_field_choice(&loop, "verdict", verdicts, G_N_ELEMENTS(verdicts));
    }
    return json_field_list(document, "loops");
}

static const char *read_id(const JsonNode *node, const char *key)
{
    const char *id = json_field_text(node, key);
    if (!is_hex_id(id))
        json_field_reject(node, key, "lower-case hexadecimal bytes");
    return id;
}

static uint64_t read_version(const JsonNode *root, uint64_t latest)
{
    json_field_choice(root, "format", (const char *const[]){PROFILE_FORMAT}, 1);
    uint64_t version = json_field_count(root, "version", latest);
    if (version == 0)
        json_field_reject(root, "version", "1 or more");
    return version;
}

static void read_header(const JsonNode *root, ModuleProfile *profile)
{
    static const char *const weightings[] = {"time", "count"};
    JsonNode module = json_field_object(root, "module");
    profile->module = module_new(json_field_text(&module, "path"), read_id(&module, "build_id"),
                                 read_id(&module, "code_hash"));
    profile->weighting =
        weightings[json_field_choice(root, "weighting", weightings, G_N_ELEMENTS(weightings))];
    profile->samples = json_field_count(root, "samples", UINT64_MAX);
    profile->scale = json_field_number(root, "scale");
    if (profile->scale == 0)
        json_field_reject(root, "scale", "above 0");
    if (json_field_is_present(root, "cpu_seconds"))
        profile->cpu_seconds = json_field_number(root, "cpu_seconds");
    if (json_field_is_present(root, "weight"))
        profile->weight = json_field_number(root, "weight");
    if (profile->weight < LEAST_WEIGHT || profile->weight > MOST_WEIGHT)
        json_field_reject(root, "weight", WEIGHT_RANGE);
    /* Release 0.1.0 did not say. */
    profile->is_exact = json_field_is_present(root, "exact")
                            ? json_field_flag(root, "exact")
                            : profile->scale == 1 && g_str_equal(profile->weighting, "count");
}

static void read_profile(const JsonNode *root, GPtrArray *modules)
{
    ModuleProfile *profile = module_profile_new();
    g_ptr_array_add(modules, profile);
    read_header(root, profile);
    profile->loops = read_loops(root);
    read_functions(root, profile);
    json_marks_read(root, profile);
    json_probes_read(root, profile);
    json_instructions_read(root, profile);
    read_transfers(root, "edges", false, profile);
    read_transfers(root, "branches", true, profile);
    read_ranges(root, profile);
    read_paths(root, profile);
    read_superblocks(root, profile);
    if (!*root->error)
        module_profile_sort(profile);
}

static void read_modules(const JsonNode *root, GPtrArray *modules)
{
    if (read_version(root, PROFILE_LIST_VERSION) != PROFILE_LIST_VERSION) {
        read_profile(root, modules);
        return;
    }
    guint before = modules->len;
    FOR_EACH_ITEM (item, root, "modules") {
        read_version(&item, PROFILE_VERSION);
        read_profile(&item, modules);
    }
    if (modules->len == before)
        json_field_reject(root, "modules", "a list of at least one");
}

static bool has_only_loops(const JsonNode *root)
{
    return json_field_is_present(root, "loops") && !json_field_is_present(root, "module");
}

bool json_profile_read(const char *path, GPtrArray *modules, GError **error)
{
    g_autoptr(GBytes) bytes = json_file_read(path, error);
    if (!bytes)
        return false;
    g_autoptr(GError) problem = NULL;
    g_autoptr(JsonText) text = json_text_new(bytes, &problem);
    if (text) {
        JsonNode root = json_field_root(text, &problem);
        uint64_t version = json_get_count(root.value, "version");
        int latest = has_only_loops(&root) ? LOOPS_VERSION : PROFILE_LIST_VERSION;
        if (version > (uint64_t)latest &&
            g_str_has_prefix(json_get_text(root.value, "format"), "pathprof-"))
            return fail(error,
                        "%s needs a later pathprof (it has version %" PRIu64
                        ", and this one reads up to %d); upgrade pathprof",
                        path, version, latest);
        if (has_only_loops(&root))
            g_ptr_array_add(modules, module_profile_of_loops(NULL, read_loops(&root)));
        else
            read_modules(&root, modules);
    }
    return !problem ||
           fail(error, "%s is not a valid profile: %s; 'pathprof export --format json' makes one",
                path, problem->message);
}
