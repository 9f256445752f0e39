/* Prints as it goes, with one item of each list on a line, so that two profiles can be diffed. */
#include <inttypes.h>
#include <json.h>

#include "base/text.h"
#include "compiler/formats/json_profile.h"
#include "compiler/formats/loop_list.h"
#include "compiler/mark_facts.h"

static void put_comma(GString *text)
{
    char last = text->str[text->len - 1];
    if (last != '{' && last != '[')
        g_string_append_c(text, ',');
}

/* Begins a member, or with a NULL key the next item of a list, whose value starts with `start`. */
static void begin(GString *text, const char *key, const char *start)
{
    put_comma(text);
    if (key)
        g_string_append_printf(text, "\"%s\":", key);
    g_string_append(text, start);
}

static void put_text(GString *text, const char *key, const char *value)
{
    g_autofree char *printable = text_printable(value);
    json_object *string = json_object_new_string(printable);
    begin(text, key, json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(string);
}

static void put_count(GString *text, const char *key, uint64_t count)
{
    begin(text, key, "");
    g_string_append_printf(text, "%" PRIu64, count);
}

static void put_number(GString *text, const char *key, double number)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    begin(text, key, g_ascii_dtostr(digits, sizeof digits, number));
}

static void put_address(GString *text, const char *key, uint64_t address)
{
    begin(text, key, address == OUTSIDE_MODULE ? "null" : "");
    if (address != OUTSIDE_MODULE)
        g_string_append_printf(text, "\"0x%" PRIx64 "\"", address);
}

static void put_transfer(GString *text, const Transfer *transfer)
{
    put_address(text, "from", transfer->from);
    put_address(text, "to", transfer->to);
    put_text(text, "kind", transfer_kind_names[transfer->kind]);
}

static void put_position(GString *text, const char *line_key, Position position)
{
    put_count(text, line_key, position.line);
    if (position.discriminator)
        put_count(text, "discriminator", position.discriminator);
}

static void put_line(GString *text, const LineCount *line)
{
    begin(text, NULL, "{");
    put_position(text, "line", line->position);
    put_count(text, "count", line->count);
    if (line->targets) {
        begin(text, "targets", "[");
        for (guint i = 0; i < line->targets->len; i++) {
            const CallTarget *target = &g_array_index(line->targets, CallTarget, i);
            begin(text, NULL, "{");
            put_text(text, "name", target->name);
            put_count(text, "count", target->count);
            begin(text, "indirect", target->indirect ? "true" : "false");
            g_string_append_c(text, '}');
        }
        g_string_append_c(text, ']');
    }
    g_string_append_c(text, '}');
}

/* `function` is NULL for an inlined instance. */
static void put_instance(GString *text, const Instance *instance, const Function *function)
{
    begin(text, NULL, "\n{");
    put_text(text, "name", instance->name);
    put_text(text, "file", instance->file);
    put_count(text, "line", instance->decl_line);
    if (function)
        put_text(text, "unit", function->unit);
    else
        put_position(text, "call_line", instance->call);
    if (function && function->producer != PRODUCER_UNKNOWN)
        put_text(text, "compiler", producer_names[function->producer]);
    if (function && function->is_folded)
        begin(text, "folded", "true");
    put_count(text, "head", instance->head);
    put_count(text, "bytes", instance->bytes);
    begin(text, "lines", "[");
    for (guint i = 0; i < instance->lines->len; i++)
        put_line(text, &g_array_index(instance->lines, LineCount, i));
    g_string_append(text, "],\"inlined\":[");
    for (guint i = 0; i < instance->inlined->len; i++)
        put_instance(text, instance->inlined->pdata[i], NULL);
    g_string_append(text, "]}");
}

static void put_transfers(GString *text, const GArray *transfers, bool edges)
{
    for (guint i = 0; i < transfers->len; i++) {
        const TransferCount *counted = &g_array_index(transfers, TransferCount, i);
        if (edges ? !transfer_is_edge(&counted->transfer)
                  : counted->transfer.kind == TRANSFER_NOT_TAKEN)
            continue;
        begin(text, NULL, "\n{");
        put_transfer(text, &counted->transfer);
        put_count(text, "count", counted->count);
        if (counted->mispredicts)
            put_count(text, "mispredicts", counted->mispredicts);
        g_string_append_c(text, '}');
    }
}

static void put_range(GString *text, const BlockCount *block)
{
    begin(text, NULL, "\n{");
    put_address(text, "start", block->start);
    put_address(text, "end", block->end);
    put_count(text, "count", block->count);
    g_string_append_c(text, '}');
}

static void put_path(GString *text, const PathCount *path)
{
    begin(text, NULL, "\n{");
    put_number(text, "count", path->count);
    put_number(text, "share", path->share);
    put_number(text, "error", path->error);
    begin(text, "edges", "[");
    for (guint i = 0; i < path->edges->len; i++) {
        begin(text, NULL, "{");
        put_transfer(text, &g_array_index(path->edges, Transfer, i));
        g_string_append_c(text, '}');
    }
    g_string_append(text, "]}");
}

static void put_location(GString *text, const Location *location)
{
    begin(text, NULL, "\n{");
    put_address(text, "address", code_vaddr(location->address));
    begin(text, "frames", "[");
    for (guint i = 0; i < location->frames->len; i++) {
        const Frame *frame = &g_array_index(location->frames, Frame, i);
        begin(text, NULL, "{");
        put_text(text, "function", frame->function);
        put_text(text, "file", frame->file);
        put_count(text, "line", frame->line);
        put_count(text, "column", frame->column);
        g_string_append_c(text, '}');
    }
    g_string_append(text, "]}");
}

static void put_superblock(GString *text, const Superblock *superblock)
{
    begin(text, NULL, "\n{");
    put_number(text, "completion", superblock_completion(superblock));
    put_count(text, "trace_length", superblock->trace_length);
    begin(text, "blocks", "[");
    for (guint i = 0; i < superblock->steps->len; i++) {
        const SuperblockStep *step = superblock_step(superblock, i);
        begin(text, NULL, "{");
        put_address(text, "start", step->start);
        put_address(text, "end", step->end);
        put_count(text, "count", count_from_weight(step->count));
        begin(text, "copied", step->copied ? "true" : "false");
        g_string_append_c(text, '}');
    }
    g_string_append(text, "]}");
}

static void put_fact(GString *text, const MarkFact *fact)
{
    const FactSpelling *keys = &fact_spellings[fact->kind];
    begin(text, NULL, "{");
    put_count(text, keys->from, fact->from);
    if (keys->to)
        put_count(text, keys->to, fact->to);
    if (keys->block)
        put_count(text, keys->block, fact->block);
    put_count(text, "count", fact->count);
    g_string_append_c(text, '}');
}

static void put_facts(GString *text, const GArray *facts)
{
    const MarkFact *all = (const MarkFact *)facts->data;
    for (guint i = 0; i < facts->len;) {
        FunctionKey function = all[i].function;
        begin(text, NULL, "\n{");
        put_count(text, "name_hash", key_name_hash(function));
        put_count(text, "checksum", (uint32_t)function);
        for (uint32_t kind = 0; kind < FACT_KINDS; kind++) {
            begin(text, fact_spellings[kind].list, "[");
            for (; i < facts->len && all[i].function == function && all[i].kind == kind; i++)
                put_fact(text, &all[i]);
            g_string_append_c(text, ']');
        }
        g_string_append_c(text, '}');
    }
}

static void put_versions(GString *text, GccVersions versions)
{
    for (uint32_t major = 0; major <= HIGHEST_GCC_IN_SET; major++) {
        if (!(versions & gcc_versions_of(major)))
            continue;
        begin(text, NULL, "{");
        put_count(text, "gcc", major);
        g_string_append_c(text, '}');
    }
}

static void put_header(GString *text, const Feedback *feedback)
{
    put_text(text, "format", PROFILE_FORMAT);
    put_count(text, "version", PROFILE_VERSION);
    begin(text, "module", "{");
    put_text(text, "path", feedback->module->path);
    put_text(text, "build_id", feedback->module->build_id);
    put_text(text, "code_hash", feedback->module->code_hash);
    g_string_append_c(text, '}');
    put_text(text, "weighting", feedback->weighting);
    put_count(text, "samples", feedback->samples);
    put_number(text, "scale", feedback->scale);
}

GBytes *json_profile_write(const Feedback *feedback)
{
    GString *text = g_string_new("{");
    put_header(text, feedback);
    loop_list_write(text, feedback->loops);
    g_string_append(text, ",\n\"functions\":[");
    for (guint i = 0; i < feedback->functions->len; i++) {
        const Function *function = &g_array_index(feedback->functions, Function, i);
        put_instance(text, function->body, function);
    }
    g_string_append(text, "],\n\"marked_by\":[");
    put_versions(text, feedback->marked_by);
    g_string_append(text, "],\n\"marks\":[");
    put_facts(text, feedback->facts);
    g_string_append(text, "],\n\"edges\":[");
    put_transfers(text, feedback->transfers, true);
    g_string_append(text, "],\n\"branches\":[");
    put_transfers(text, feedback->transfers, false);
    g_string_append(text, "],\n\"ranges\":[");
    for (guint i = 0; i < feedback->blocks->len; i++)
        put_range(text, &g_array_index(feedback->blocks, BlockCount, i));
    g_string_append(text, "],\n\"paths\":[");
    for (guint i = 0; i < feedback->paths->len; i++)
        put_path(text, &g_array_index(feedback->paths, PathCount, i));
    g_string_append(text, "],\n\"superblocks\":[");
    for (guint i = 0; i < feedback->superblocks->len; i++)
        put_superblock(text, &g_array_index(feedback->superblocks, Superblock, i));
    g_string_append(text, "],\n\"positions\":[");
    for (guint i = 0; i < feedback->positions->len; i++)
        put_location(text, feedback->positions->pdata[i]);
    g_string_append(text, "]}\n");
    return g_string_free_to_bytes(text);
}
