/*
 * Writes the JSON profile. Each item of a list is built, printed on a line of its own and released,
 * so the profile is never a tree in memory, and two profiles can be diffed.
 */
#include <math.h>

#include "base/json/write.h"
#include "base/log.h"
#include "compiler/formats/json_profile.h"
#include "compiler/mark_facts.h"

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

static void put_position(json_object *object, const char *line_key, Position position)
{
    json_put_count(object, line_key, position.line);
    if (position.discriminator)
        json_put_count(object, "discriminator", position.discriminator);
}

static void put_line(json_object *object, const LineCount *line)
{
    put_position(object, "line", line->position);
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
static void print_instance(FILE *stream, guint index, const Instance *instance,
                           const Function *function)
{
    json_object *object = json_object_new_object();
    json_put_text(object, "name", instance->name);
    json_put_text(object, "file", instance->file);
    json_put_count(object, "line", instance->decl_line);
    if (function)
        json_put_text(object, "unit", function->unit);
    else
        put_position(object, "call_line", instance->call);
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
        json_put_text(object, "function", frame->function);
        json_put_text(object, "file", frame->file);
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

static void put_fact(json_object *object, const MarkFact *fact)
{
    const FactSpelling *keys = &fact_spellings[fact->kind];
    json_put_count(object, keys->from, fact->from);
    if (keys->to)
        json_put_count(object, keys->to, fact->to);
    if (keys->block)
        json_put_count(object, keys->block, fact->block);
    json_put_count(object, "count", fact->count);
}

static void print_marks(FILE *stream, GccVersions versions, const GArray *facts)
{
    g_autoptr(json_object) marked_by = json_object_new_array();
    for (uint32_t major = 0; major <= HIGHEST_GCC_IN_SET; major++)
        if (versions & gcc_versions_of(major))
            json_put_count(json_append_object(marked_by), "gcc", major);
    fputs(",\n\"marked_by\":", stream);
    json_print_compact(marked_by, stream);

    fputs(",\n\"marks\":[", stream);
    const MarkFact *all = (const MarkFact *)facts->data;
    for (guint i = 0, printed = 0; i < facts->len;) {
        FunctionKey function = all[i].function;
        g_autoptr(json_object) item = json_object_new_object();
        json_put_count(item, "name_hash", key_name_hash(function));
        json_put_count(item, "checksum", (uint32_t)function);
        for (uint32_t kind = 0; kind < FACT_KINDS; kind++) {
            json_object *list = json_put_list(item, fact_spellings[kind].list);
            for (; i < facts->len && all[i].function == function && all[i].kind == kind; i++)
                put_fact(json_append_object(list), &all[i]);
        }
        print_item(stream, printed++, item);
    }
    fputc(']', stream);
}

static void print_profile(FILE *stream, const Feedback *feedback)
{
    g_autoptr(json_object) header = json_document_new("profile", PROFILE_VERSION);
    json_put_module(json_put_object(header, "module"), feedback->module);
    json_put_text(header, "weighting", feedback->weighting);
    json_put_count(header, "samples", feedback->samples);
    put_real(header, "scale", feedback->scale);
    json_print_open(header, stream);
    if (json_list_length(feedback->loops) > 0) {
        fputs(",\n\"loops\":[", stream);
        for (size_t i = 0; i < json_list_length(feedback->loops); i++)
            print_item(stream, i, json_object_array_get_idx(feedback->loops, i));
        fputc(']', stream);
    }
    fputs(",\n\"functions\":[", stream);
    for (guint i = 0; i < feedback->functions->len; i++) {
        const Function *function = &g_array_index(feedback->functions, Function, i);
        print_instance(stream, i, function->body, function);
    }
    fputc(']', stream);
    print_marks(stream, feedback->marked_by, feedback->facts);
    print_array(stream, "edges", feedback->transfers, fill_edge);
    print_array(stream, "branches", feedback->transfers, fill_branch);
    print_array(stream, "ranges", feedback->blocks, fill_range);
    print_array(stream, "paths", feedback->paths, fill_path);
    print_array(stream, "superblocks", feedback->superblocks, fill_superblock);
    print_list(stream, "positions", feedback->positions->pdata, feedback->positions->len,
               sizeof(Location *), fill_position);
    fputs("}\n", stream);
}

GBytes *json_profile_write(const Feedback *feedback)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        exit_out_of_memory();
    print_profile(stream, feedback);
    if (ferror(stream) || fclose(stream) != 0 || !text)
        exit_out_of_memory();
    return g_bytes_new_take(text, size);
}
